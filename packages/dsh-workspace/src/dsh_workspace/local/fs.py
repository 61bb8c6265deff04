"""This machine's files."""

from collections.abc import Callable
from contextlib import closing
from typing import TypeVar

import anyio

from ..fs import Disk, FileSystem, Stat
from ..posix.files import Entry, Files

T = TypeVar("T")


class LocalFileSystem(FileSystem):
    async def resolve(self, path: str, start: str) -> str:
        return await self.in_thread(lambda disk: disk.resolve(path, start))

    async def stat(self, path: str) -> Stat:
        return await self.in_thread(lambda disk: disk.stat(path))

    async def entries(self, path: str) -> list[Entry]:
        return await self.in_thread(lambda disk: disk.entries(path))

    async def read(self, path: str, offset: int, size: int) -> bytes:
        return await self.in_thread(lambda disk: disk.read(path, offset, size))

    async def write(self, path: str, data: bytes, replacing: str | None) -> Stat:
        # Not abandoned: after a cancel, nothing may still be changing files.
        return Stat(*await anyio.to_thread.run_sync(Files.write, path, data, replacing))

    async def in_thread(self, work: Callable[[Disk], T]) -> T:
        def run() -> T:
            with closing(Files()) as files:
                return work(_LocalDisk(self, files))

        return await anyio.to_thread.run_sync(run, abandon_on_cancel=True)


class _LocalDisk(Disk):
    def __init__(self, fs: FileSystem, files: Files) -> None:
        super().__init__(fs)
        self._files = files

    def resolve(self, path: str, start: str) -> str:
        return self._files.resolve(path, start)

    def stat(self, path: str) -> Stat:
        return Stat(*self._files.stat(path))

    def entries(self, path: str) -> list[Entry]:
        return self._files.entries(path)

    def read(self, path: str, offset: int, size: int) -> bytes:
        return self._files.read(path, offset, size)
