"""What file tools may see: the workspace, less secrets."""

import re
from dataclasses import dataclass
from pathlib import PurePath

CREDENTIAL_PATHS = (
    *(".ssh", ".aws", ".azure", ".gnupg", ".kube", ".docker", ".dsh", ".dsh-py", ".password-store"),
    *(".config/gcloud", ".config/gh", ".netrc", ".npmrc", ".pypirc", ".pgpass", ".git-credentials"),
)
"""Relative to the user's home."""

_ENV_FILE = re.compile(r"\.env(rc|\.(?!(.*\.)?(example|sample|template|dist)$).+)?", re.IGNORECASE | re.DOTALL)


@dataclass(frozen=True, slots=True)
class Boundary:
    root: str
    hidden: frozenset[str]
    """Real paths in lower case, because some file systems ignore case."""

    def hides(self, path: str, name: str) -> bool:
        """Whether one entry, in a folder that is itself allowed, is secret."""
        return path.lower() in self.hidden or _ENV_FILE.fullmatch(name) is not None

    def refusal(self, real_path: str) -> str | None:
        """Why a resolved path is out of bounds, if it is."""
        path = PurePath(real_path)
        if not path.is_relative_to(self.root):
            return f"is outside the workspace, {self.root}"
        if any(self.hides(str(part), part.name) for part in (path, *path.parents)):
            return "may hold secrets, so tools cannot see it"
        return None

    def relative(self, real_path: str) -> str:
        return PurePath(real_path).relative_to(self.root).as_posix()
