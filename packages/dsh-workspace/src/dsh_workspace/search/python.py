"""Search in Python, for a machine without ripgrep. This blocks, and runs in a worker thread."""

import codecs
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import anyio.from_thread
import regex

from ..fs import Disk
from .ignore import rules_above
from .query import LONGEST_LINE, SECONDS, TOO_SLOW, Match, Query, excerpt
from .walk import walk

_FIRST_BLOCK = 1 << 16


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
    """A text file in pieces of whole lines, unless a line is longer than `LONGEST_LINE`."""
    block = disk.read(path, 0, size := _FIRST_BLOCK)
    # ripgrep searches UTF-16 that has a BOM, and the results must not depend on whether it is installed.
    encoding = "utf-16" if block.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)) else "utf-8-sig"
    decode, position, rest = codecs.getincrementaldecoder(encoding)("replace").decode, 0, ""
    while "\0" not in (text := rest + decode(block, is_last := len(block) < size)):
        end = len(text) if is_last else text.rfind("\n") + 1 or (len(text) >= LONGEST_LINE) * len(text)
        yield text[:end].replace("\r\n", "\n")
        if is_last:
            return
        position, rest = position + size, text[end:]
        block = disk.read(path, position, size := LONGEST_LINE)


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
