"""`ctx.fs`: the seam through which tools reach files, here or on another machine."""

from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Literal

from cordis import Service
from dsh_agent import AgentContext

from .boundary import Boundary

Kind = Literal["file", "folder", "other"]


@dataclass(frozen=True, slots=True)
class Match:
    path: str
    line: int
    text: str


class FileSystem(Service, ABC):
    """Paths are absolute. Failures are `OSError`; a bad pattern is `ValueError`.

    `find` and `search` go in name order, follow no symlink, and skip `.git`, what ignore files
    name, and what the boundary hides.
    """

    key = "fs"

    @abstractmethod
    async def resolve(self, path: str, start: str) -> str:
        """The real path, with `~`, `..` and symlinks resolved. It need not exist."""

    @abstractmethod
    async def boundary(self, workspace: str) -> Boundary:
        """The workspace, less this machine's secrets."""

    @abstractmethod
    async def kind(self, path: str) -> Kind:
        """What is there."""

    @abstractmethod
    async def read(self, path: str, offset: int, size: int) -> bytes:
        """Up to `size` bytes of a file; fewer only at its end."""

    @abstractmethod
    async def find(self, boundary: Boundary, root: str, glob: str, limit: int) -> list[str]:
        """The first files under `root` that match. A glob with no slash matches at any depth."""

    @abstractmethod
    async def search(self, boundary: Boundary, root: str, regex: str, glob: str | None, limit: int) -> list[Match]:
        """The first lines that match, in the text files under `root` or in that one file."""


class WorkspaceContext(AgentContext):
    """The type of `ctx` for a plugin that injects "fs"."""

    fs: FileSystem
