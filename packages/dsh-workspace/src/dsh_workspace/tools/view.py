"""What `read` shows of a file. Memory stays flat, whatever the size of the file or its lines."""

import codecs
from collections.abc import AsyncGenerator
from contextlib import aclosing

from dsh_agent import ToolError
from dsh_llm import ImageBlock

from ..fs import FileSystem
from ..images import MAX_IMAGE_BYTES, image_type

MAX_LINES = 2000
MAX_LINE_CHARS = 2000
MAX_BYTES = 48_000

_FIRST_BLOCK = 1 << 16
_BLOCK = 1 << 20
_LINE_BYTES = MAX_LINE_CHARS * 4 + 4


async def view(fs: FileSystem, path: str, size: int, first: int, count: int | None) -> str | ImageBlock:
    start = await fs.read(path, 0, _FIRST_BLOCK)
    if media_type := image_type(start):
        if size > MAX_IMAGE_BYTES:
            raise ToolError(f"The image is over {MAX_IMAGE_BYTES:,} bytes. Make a smaller copy.", "FS_TOO_LARGE")
        return ImageBlock(await fs.read(path, 0, size), media_type)
    if b"\0" in start[:8192]:
        raise ToolError("The file is binary, or text that is not UTF-8.", "FS_NOT_TEXT")
    shown: list[str] = []
    total = 0
    async with aclosing(_lines(fs, path, start, first)) as lines:
        async for raw in lines:
            number, text = first + len(shown), raw.removesuffix(b"\r").decode("utf-8", "replace")
            if len(text) > MAX_LINE_CHARS:
                text = f"{text[:MAX_LINE_CHARS]}... (line cut at {MAX_LINE_CHARS} characters)"
            line = f"{number}\t{text}"
            total += len(line.encode()) + 1
            if len(shown) == min(count or MAX_LINES, MAX_LINES) or total > MAX_BYTES:
                shown.append(f"(There is more: read on with offset={number}.)")
                break
            shown.append(line)
    if not shown and first > 1:
        raise ToolError(f"The file has fewer than {first} lines.", "INVALID_ARGS")
    return "\n".join(shown) or "(The file is empty.)"


async def _lines(fs: FileSystem, path: str, start: bytes, first: int) -> AsyncGenerator[bytes, None]:
    """Lines from number `first` on. An overlong one is cut."""
    position, skip, partial, block = len(start), first - 1, b"", start.removeprefix(codecs.BOM_UTF8)
    while block:
        if skip > (ends := block.count(b"\n")):
            skip -= ends
        else:
            *whole, rest = block.split(b"\n")[skip:]
            skip = 0
            for line in whole:
                yield (partial + line)[:_LINE_BYTES]
                partial = b""
            partial = (partial + rest[:_LINE_BYTES])[:_LINE_BYTES]
        block = await fs.read(path, position, _BLOCK) if position >= _FIRST_BLOCK else b""
        position += len(block)
    if partial:
        yield partial
