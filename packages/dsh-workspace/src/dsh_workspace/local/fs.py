"""This machine's files."""

import os
import stat
from collections.abc import Callable
from typing import TypeVar

import anyio
from dsh_llm import home

from ..boundary import CREDENTIAL_PATHS, Boundary
from ..fs import FileSystem, Kind, Match

T = TypeVar("T")


async def _in_thread(work: Callable[[], T]) -> T:
    return await anyio.to_thread.run_sync(work, abandon_on_cancel=True)


class LocalFileSystem(FileSystem):
    async def resolve(self, path: str, start: str) -> str:
        return await _in_thread(lambda: os.path.realpath(os.path.join(start, os.path.expanduser(path))))

    async def boundary(self, workspace: str) -> Boundary:
        def build() -> Boundary:
            secrets = [str(home()), "/proc", *(os.path.expanduser(f"~/{path}") for path in CREDENTIAL_PATHS)]
            return Boundary(os.path.realpath(workspace), frozenset(os.path.realpath(path).lower() for path in secrets))

        return await _in_thread(build)

    async def kind(self, path: str) -> Kind:
        mode = (await _in_thread(lambda: os.stat(path))).st_mode
        return "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "other"

    async def read(self, path: str, offset: int, size: int) -> bytes:
        def read() -> bytes:
            with open(path, "rb") as file:
                file.seek(offset)
                return file.read(size)

        return await _in_thread(read)

    async def find(self, boundary: Boundary, root: str, glob: str, limit: int) -> list[str]:
        from .search import find  # Its libraries are loaded only by turns that search.

        return await _in_thread(lambda: find(boundary, root, glob, limit))

    async def search(self, boundary: Boundary, root: str, regex: str, glob: str | None, limit: int) -> list[Match]:
        from .search import search

        return await _in_thread(lambda: search(boundary, root, regex, glob, limit))
