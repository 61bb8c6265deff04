"""What is searched, and what is found."""

from collections.abc import Callable
from dataclasses import dataclass
from posixpath import join
from typing import NamedTuple

from wcmatch import glob as wcglob

from ..boundary import Boundary, is_env_file, within

LONGEST_LINE = 4 << 20
SECONDS = 60
TOO_SLOW = f"the search took over {SECONDS} s; narrow the path or simplify the pattern"

_SHOWN = 400
_FLAGS = wcglob.GLOBSTAR | wcglob.BRACE | wcglob.DOTGLOB | wcglob.MATCHBASE | wcglob.NEGATE | wcglob.NEGATEALL


class Match(NamedTuple):
    path: str
    line: int = 0
    text: str = ""


@dataclass(frozen=True, slots=True)
class Query:
    """Results go in name order. Searches follow no symlink, and skip `.git`, secrets and what ignore files name."""

    boundary: Boundary
    root: str
    is_folder: bool
    glob: str | None
    """With no slash, it matches at any depth."""
    regex: str | None
    """Without it, files are listed."""
    limit: int

    def file_filter(self) -> Callable[[str], bool]:
        """Whether a file under `root` is wanted."""
        if not self.is_folder:
            return lambda path: True  # It was named, and allowed.
        prefix, matches = join(self.root, ""), self._matcher()
        below = (join(secret.lower(), "") for secret in (*self.boundary.secrets, "/proc"))
        secrets = tuple(secret for secret in below if within(secret, self.root.lower()) and secret != prefix.lower())
        return lambda path: (
            matches(path[len(prefix) :]) and not (is_env_file(path) or f"{path.lower()}/".startswith(secrets))
        )

    def _matcher(self) -> Callable[[str], bool]:
        if self.glob is None:
            return bool
        prefix = join(self.root, "")
        pattern = self.glob.removeprefix(prefix if self.glob.startswith(prefix) else "./")
        if pattern.startswith(("/", "../", "~")):
            raise ValueError("a glob is relative to `path`; give the folder there")
        # Without a slash it would match at any depth, but "./x" and "/root/x" name only the top.
        flags = _FLAGS if pattern == self.glob else _FLAGS & ~wcglob.MATCHBASE
        try:
            return wcglob.compile(pattern, flags=flags).match
        except Exception as error:  # The library's limit on brace expansion has no public type.
            raise ValueError(f"the glob is not valid: {error}") from None


def excerpt(line: str, column: int) -> str:
    start = max(0, min(column - _SHOWN // 2, len(line) - _SHOWN))
    return f"{'...' if start else ''}{line[start : start + _SHOWN]}{'...' if start + _SHOWN < len(line) else ''}"
