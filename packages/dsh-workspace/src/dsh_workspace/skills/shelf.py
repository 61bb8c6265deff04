"""Find skills and read their files. This blocks, and runs in a worker thread."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import islice
from posixpath import join

from ..boundary import Boundary, is_env_file, within
from ..fs import Disk
from .format import MAX_BYTES, Text, decode, parse

MAX_LISTED = 100


@dataclass(frozen=True, slots=True)
class Shelf:
    """A folder of skills. Those of a project, which may be a stranger's, cannot link out of it or to secrets."""

    path: str
    project: str | None = None
    boundary: Boundary | None = None

    def read(self, disk: Disk, path: str) -> bytes:
        real = disk.resolve(path, "/")
        outside = self.project is not None and not within(real, self.project)
        if outside or is_env_file(real) or (self.boundary is not None and self.boundary.hides(real)):
            raise ValueError("it leads out of the project, or to secrets")
        if disk.stat(real).kind != "file":
            raise ValueError("it is not a file")
        return disk.read(real, 0, MAX_BYTES + 1)


@dataclass(frozen=True, slots=True)
class Skill:
    text: Text
    shelf: Shelf
    path: str
    folder: str | None
    """Real. A skill that is a single file has none."""

    def load(self, disk: Disk) -> str:
        body = parse(self.shelf.read(disk, self.path)).body
        if self.folder is None:
            return body
        own = (name for name in _files(disk, self.folder, "") if name.lower() != "skill.md")
        listed = ", ".join(islice(own, MAX_LISTED))
        return f"{body}\n\n(This skill's files, in {self.folder}: {listed})" if listed else body

    def file(self, disk: Disk, name: str) -> str:
        if self.folder is None or not within(real := disk.resolve(name, self.folder), self.folder):
            raise ValueError("it is not in the skill's folder")
        return decode(self.shelf.read(disk, real))


def scan(disk: Disk, shelves: list[Shelf]) -> tuple[list[Skill], list[str]]:
    """The skills in order of priority, and what is wrong with the others."""
    skills: list[Skill] = []
    problems: list[str] = []
    for shelf in shelves:
        try:
            names = sorted(name for name, _ in disk.entries(shelf.path) if not name.startswith("."))
        except (FileNotFoundError, NotADirectoryError):
            continue
        except OSError as error:
            problems.append(f"The skills in {shelf.path} cannot be listed: {error.strerror or error}.")
            continue
        taken: dict[str, str] = {}
        for path in (join(shelf.path, name) for name in names):
            try:
                real, folder = disk.resolve(path, "/"), None
                if disk.stat(real).kind == "folder":
                    found = sorted(name for name, _ in disk.entries(real) if name.lower() == "skill.md")
                    if not found:
                        raise ValueError("it has no SKILL.md")
                    path, folder = join(path, found[0]), real
                elif not path.lower().endswith(".md") or path.lower().endswith("/readme.md"):
                    continue
                text = parse(shelf.read(disk, path))
                if taken.setdefault(text.name, path) != path:
                    raise ValueError(f"{taken[text.name]} has the same name")
                skills.append(Skill(text, shelf, path, folder))
            except (OSError, ValueError) as error:
                problems.append(f"The skill {path} is left out: {getattr(error, 'strerror', None) or error}.")
    return skills, problems


def _files(disk: Disk, folder: str, prefix: str) -> Iterator[str]:
    """Those at the top come first."""
    with suppress(OSError):
        entries = sorted(entry for entry in disk.entries(folder) if not entry.name.startswith((".", "__pycache__")))
        yield from (prefix + name for name, kind in entries if kind == "file")
        for name in (name for name, kind in entries if kind == "folder"):
            yield from _files(disk, join(folder, name), f"{prefix}{name}/")
