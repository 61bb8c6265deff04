"""`ctx.fs`: the seam through which tools reach files, here or on another machine."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Coroutine
from dataclasses import dataclass
from typing import TypeVar

import anyio
from cordis import Service

from .posix.files import Entry, Kind

T = TypeVar("T")


@dataclass(frozen=True, slots=True)
class Stat:
    """What is at a path."""

    kind: Kind
    """One of "file", "folder", and "other" for a symlink or anything else."""
    size: int
    version: str
    """Differs once the file has changed."""


class FileSystem(Service, ABC):
    """`ctx.fs`: the files of the machine on which tools work. Failures are `OSError`, of the usual subclass.

    Apart from `resolve`, methods take paths that it returned. Such a path holds no symlink. One that
    has appeared in it since is an attempt to redirect the call, which a provider refuses if it can.
    """

    key = "fs"

    @abstractmethod
    async def resolve(self, path: str, start: str) -> str:
        """The absolute, real path, with `~`, `..` and symlinks resolved. It need not exist, nor a link's target.

        A relative `start` counts from the provider's own current folder.
        """

    @abstractmethod
    async def stat(self, path: str) -> Stat:
        """What is there."""

    @abstractmethod
    async def entries(self, path: str) -> list[Entry]:
        """What a folder holds, in any order, without `.` and `..`."""

    @abstractmethod
    async def read(self, path: str, offset: int, size: int) -> bytes:
        """Up to `size` bytes of a file; fewer only at its end."""

    @abstractmethod
    async def write(self, path: str, data: bytes, replacing: str | None) -> Stat:
        """Put a whole file in place at once, and make its folders.

        With `replacing`, the file must still have that version, and keeps its mode. Without, it must
        not exist. Else nothing is written, and `FileChangedError` is raised.
        """

    async def in_thread(self, work: "Callable[[Disk], T]") -> T:
        """Run work that makes many small calls, such as a walk. A provider may give it a more direct `Disk`."""
        return await anyio.to_thread.run_sync(work, Disk(self), abandon_on_cancel=True)


class Disk:
    """A file system as the work of `FileSystem.in_thread` sees it. Its methods block."""

    def __init__(self, fs: FileSystem) -> None:
        self._fs = fs

    def resolve(self, path: str, start: str) -> str:
        """As `FileSystem.resolve`."""
        return _wait(lambda: self._fs.resolve(path, start))

    def stat(self, path: str) -> Stat:
        """As `FileSystem.stat`."""
        return _wait(lambda: self._fs.stat(path))

    def entries(self, path: str) -> list[Entry]:
        """As `FileSystem.entries`."""
        return _wait(lambda: self._fs.entries(path))

    def read(self, path: str, offset: int, size: int) -> bytes:
        """As `FileSystem.read`."""
        return _wait(lambda: self._fs.read(path, offset, size))

    def kind(self, path: str) -> Kind | None:
        """The `kind` of its `Stat`, or `None` if nothing can be found there."""
        try:
            return self.stat(path).kind
        except OSError:
            return None


def _wait(call: Callable[[], Coroutine[object, object, T]]) -> T:
    return anyio.from_thread.run(call)
