"""Search in Python, for a machine without ripgrep. This blocks, and runs in a worker thread."""

import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import anyio.from_thread
import regex

from ..fs import Disk
from .query import SECONDS, TOO_SLOW, Match, Query, excerpt
from .walk import rules_above, walk

_FIRST_BLOCK = 1 << 16
_BLOCK = 4 << 20


def search(disk: Disk, query: Query, top: str) -> list[Match]:
    root = query.root
    files = filter(query.file_filter(), walk(disk, root, rules_above(disk, top, root)) if query.is_folder else [root])
    if query.regex is None:
        return [Match(path) for path in islice(files, query.limit)]
    try:
        pattern = regex.compile(query.regex, regex.MULTILINE)
    except regex.error as error:
        raise ValueError(f"the pattern is not a valid regular expression: {error}") from None
    deadline = time.monotonic() + SECONDS
    matches: list[Match] = []
    for path in files:
        try:
            matches += islice(_search_file(disk, path, pattern, deadline), query.limit - len(matches))
        except OSError:
            if not query.is_folder:
                raise
        if len(matches) == query.limit:
            break
    return matches


def _texts(disk: Disk, path: str) -> Iterator[str]:
    """A text file in pieces of whole lines, unless a line is longer than a block."""
    position, size, encoding = 0, _FIRST_BLOCK, "utf-8-sig"
    while (block := disk.read(path, position, size)) and b"\0" not in block:
        is_last = len(block) < size
        end = len(block) if is_last else block.rfind(b"\n") + 1 or (size == _BLOCK) * size
        yield block[:end].decode(encoding, "replace").replace("\r\n", "\n")
        if is_last:
            return
        position, size = position + end, _BLOCK
        encoding = "utf-8" if position else encoding


def _search_file(disk: Disk, path: str, pattern: regex.Pattern[str], deadline: float) -> Iterator[Match]:
    line, counted, text = 1, 0, ""
    for following in _texts(disk, path):
        line += text.count("\n", counted)
        text, counted = following, 0
        for start, end, column in _matching_lines(text, pattern, deadline):
            line += text.count("\n", counted, start)
            counted = start
            yield Match(path, line, excerpt(text[start:end], column))


def _matching_lines(text: str, pattern: regex.Pattern[str], deadline: float) -> Iterator[tuple[int, int, int]]:
    """Search the whole text, which is far quicker than each line, then confirm on the line alone."""
    anyio.from_thread.check_cancelled()
    position = 0
    while position < len(text) and (found := _search(pattern, text, position, len(text), deadline)):
        start = text.rfind("\n", 0, found.start()) + 1
        end = text.find("\n", start)
        end = len(text) if end < 0 else end
        if start < len(text) and (found.end() <= end or _search(pattern, text, start, end, deadline)):
            yield start, end, found.start() - start
        position = end + 1


def _search(pattern: regex.Pattern[str], text: str, start: int, end: int, deadline: float) -> regex.Match[str] | None:
    if (left := deadline - time.monotonic()) > 0:
        with suppress(TimeoutError):
            return pattern.search(text, start, end, concurrent=True, timeout=left)
    raise ValueError(TOO_SLOW)
