"""The `read` tool. Memory stays flat, whatever the size of the file or its lines."""

import codecs
from collections.abc import AsyncGenerator
from contextlib import aclosing
from typing import Annotated

from dsh_agent import ToolCall, ToolError
from pydantic import Field

from ..fs import FileSystem, WorkspaceContext
from .target import has_workspace, target

name = "tool-fs"
inject = ["tools", "fs"]

MAX_LINES = 2000
MAX_LINE_CHARS = 2000
MAX_CHARS = 50_000

_BLOCK = 1 << 20
_LINE_BYTES = MAX_LINE_CHARS * 4 + 4


def apply(ctx: WorkspaceContext) -> None:
    async def read(
        call: ToolCall,
        file_path: str,
        offset: Annotated[int | None, Field(ge=0, description="First line, from 1")] = None,
        limit: Annotated[int | None, Field(ge=1, description="Number of lines")] = None,
    ) -> str:
        """Read a text file, with line numbers. A long file comes in pages."""
        async with target(ctx.fs, call, file_path) as found:
            if found.kind == "folder":
                raise ToolError(f"{file_path} is a folder. Use glob to list it.", "FS_ERROR")
            return await _page(ctx.fs, found.path, offset or 1, min(limit or MAX_LINES, MAX_LINES))

    ctx.tools.register(read, when=has_workspace)


async def _page(fs: FileSystem, path: str, first: int, count: int) -> str:
    shown: list[str] = []
    size = 0
    async with aclosing(_lines(fs, path, first)) as lines:
        async for raw in lines:
            number, text = first + len(shown), raw.removesuffix(b"\r").decode("utf-8", "replace")
            if len(text) > MAX_LINE_CHARS:
                text = f"{text[:MAX_LINE_CHARS]}... (line cut at {MAX_LINE_CHARS} characters)"
            size += len(text)
            if len(shown) == count or size > MAX_CHARS:
                shown.append(f"(There is more: read on with offset={number}.)")
                break
            shown.append(f"{number}\t{text}")
    if not shown and first > 1:
        raise ToolError(f"The file has fewer than {first} lines.", "INVALID_ARGS")
    return "\n".join(shown) or "(The file is empty.)"


async def _lines(fs: FileSystem, path: str, first: int) -> AsyncGenerator[bytes, None]:
    """Lines from number `first` on. An overlong one is cut."""
    position, skip, partial = 0, first - 1, b""
    while block := await fs.read(path, position, _BLOCK):
        at_start, position = position == 0, position + len(block)
        if at_start:
            if b"\0" in block[:8192]:
                raise ToolError("The file is binary, or text that is not UTF-8.", "FS_NOT_TEXT")
            block = block.removeprefix(codecs.BOM_UTF8)
        if skip > (ends := block.count(b"\n")):
            skip -= ends
            continue
        *whole, rest = block.split(b"\n")[skip:]
        skip = 0
        for line in whole:
            yield (partial + line)[:_LINE_BYTES]
            partial = b""
        partial = (partial + rest)[:_LINE_BYTES]
    if partial:
        yield partial
