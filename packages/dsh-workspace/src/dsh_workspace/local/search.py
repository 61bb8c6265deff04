"""Find files by name and lines by pattern. These block, and run in a worker thread."""

import os
import time
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice

import anyio.from_thread
import regex
from wcmatch import glob as wcglob

from ..boundary import Boundary
from ..fs import Match
from .walk import walk

SEARCH_SECONDS = 60

_BLOCK = 4 << 20
_SHOWN = 400
_GLOB_FLAGS = wcglob.GLOBSTAR | wcglob.BRACE | wcglob.DOTGLOB | wcglob.MATCHBASE | wcglob.NEGATE | wcglob.NEGATEALL


class _TooSlowError(Exception):
    """Not a TimeoutError, which is an OSError and would pass for an unreadable file."""


def find(boundary: Boundary, root: str, glob: str, limit: int) -> list[str]:
    return list(islice(_files(boundary, root, glob), limit))


def _files(boundary: Boundary, root: str, glob: str | None) -> Iterator[str]:
    if glob is None:
        return walk(boundary, root)
    prefix = os.path.join(root, "")
    pattern = glob.removeprefix("./") if not glob.startswith(prefix) else glob[len(prefix) :]
    if pattern.startswith(("/", "../", "~")):
        raise ValueError("a glob is relative to `path`; give the folder there")
    # Without a slash it would match at any depth, but "./x" and "/root/x" name only the top.
    flags = _GLOB_FLAGS if pattern == glob else _GLOB_FLAGS & ~wcglob.MATCHBASE
    try:
        matcher = wcglob.compile(pattern, flags=flags)
    except Exception as error:  # The library's limit on brace expansion has no public type.
        raise ValueError(f"the glob is not valid: {error}") from None
    return (path for path in walk(boundary, root) if matcher.match(path[len(prefix) :]))


def search(boundary: Boundary, root: str, source: str, glob: str | None, limit: int) -> list[Match]:
    try:
        pattern = regex.compile(source, regex.MULTILINE)
    except regex.error as error:
        raise ValueError(f"the pattern is not a valid regular expression: {error}") from None
    deadline = time.monotonic() + SEARCH_SECONDS
    matches: list[Match] = []
    try:
        if not os.path.isdir(root):
            return list(islice(_search_file(root, pattern, deadline), limit))
        for path in _files(boundary, root, glob):
            with suppress(OSError):
                matches += islice(_search_file(path, pattern, deadline), limit - len(matches))
            if len(matches) == limit:
                break
    except _TooSlowError:
        raise ValueError(f"the search took over {SEARCH_SECONDS} s; narrow the path or simplify the pattern") from None
    return matches


def _search_file(path: str, pattern: regex.Pattern[str], deadline: float) -> Iterator[Match]:
    line = 1
    with open(path, "rb") as file:
        block = file.read(8192)
        if b"\0" in block:
            return
        encoding = "utf-8-sig"
        while block := block + file.read(_BLOCK if file.peek(1) else 0) + file.readline(_BLOCK):
            text, counted = block.decode(encoding, "replace").replace("\r\n", "\n"), 0
            for start, end, column in _matching_lines(text, pattern, deadline):
                line += text.count("\n", counted, start)
                counted = start
                yield Match(path, line, _excerpt(text[start:end], column))
            line += text.count("\n", counted)
            block, encoding = b"", "utf-8"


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
    raise _TooSlowError


def _excerpt(line: str, column: int) -> str:
    start = max(0, min(column - _SHOWN // 2, len(line) - _SHOWN))
    return f"{'...' if start else ''}{line[start : start + _SHOWN]}{'...' if start + _SHOWN < len(line) else ''}"
