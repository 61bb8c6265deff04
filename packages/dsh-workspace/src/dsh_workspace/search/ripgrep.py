"""Search with ripgrep, to the same effect as in Python."""

import os
import re
from collections.abc import Callable
from contextlib import suppress
from posixpath import join

import anyio

from ..boundary import lineage
from ..fs import Disk
from ..subprocess import Subprocess
from .query import SECONDS, TOO_SLOW, Match, Query, excerpt
from .walk import NEVER, rules_above

_COMMON = (
    *("--no-config", "--no-messages", "--no-ignore-messages", "--no-ignore-global", "--hidden", "--color=never"),
    *(f"--glob=!{name}" for name in (*NEVER, "*\n*")),
)
_LINES = (
    *("--null", "--with-filename", "--no-heading", "--line-number", "--column", "--crlf", "--no-mmap"),
    *("--max-columns=65536", "--max-columns-preview"),
)
_FOUND = re.compile(rb"([^\0]+)\0(\d+):(?:(\d+):)?(.*?)\r?", re.DOTALL)
_MISREAD = re.compile(rb"\A\xef\xbb\xbf|^!\s*$", re.MULTILINE)
"""Unlike git, it may take a BOM for part of a rule, and a lone "!" for "keep everything"."""
_SIMPLE_NAME = re.compile(r"(?:[\w.*?-]|\{[\w.,-]+\})+")


def ignore_flags(disk: Disk, query: Query, top: str, *, in_git: bool) -> list[str] | None:
    """How to have it read the ignore files that count. `None` if it would misread one."""
    files = []
    for path in (join(folder, ".gitignore") for folder in lineage(query.root, top)):
        with suppress(OSError):
            if _MISREAD.search(disk.read(path, 0, 1 << 16)):
                return None
            files.append(path)
    inherits = bool(rules_above(disk, top, query.root))
    if in_git and inherits:
        return []
    return ["--no-require-git", "--no-ignore-parent", *(f"--ignore-file={path}" for path in files if inherits)]


async def search(subprocess: Subprocess, program: str, query: Query, top: str, flags: list[str]) -> list[Match] | None:
    """`None` if ripgrep does not take the pattern."""
    argv = [program, *_COMMON, *flags]
    # A type, unlike a glob, does not overrule ignore files. It only spares work: the filter decides.
    folders, _, name = (query.glob or "").rpartition("/")
    if _SIMPLE_NAME.fullmatch(name) and "**" not in name and not {"!", "{"} & set(folders):
        argv += [f"--type-add=wanted:{name}", "--type=wanted"]
    argv += ["--files"] if query.regex is None else [*_LINES, f"--max-count={query.limit}", f"--regexp={query.regex}"]
    wanted = query.file_filter()
    with anyio.move_on_after(SECONDS):
        found = await _collect(subprocess, [*argv, "--", query.root], top, query, wanted)
        if found is not None and len(found) == query.limit:
            # Sorting costs it its threads, so it is asked for only when it decides which results come first.
            found = await _collect(subprocess, [*argv, "--sort=path", "--", query.root], top, query, wanted)
        return found and sorted(found, key=lambda match: (match.path.split("/"), match.line))
    raise ValueError(TOO_SLOW)


async def _collect(
    subprocess: Subprocess, argv: list[str], cwd: str, query: Query, wanted: Callable[[str], bool]
) -> list[Match] | None:
    found: list[Match] = []
    rest = b""
    async with await subprocess.spawn(argv, cwd=cwd) as process:
        async for chunk in process.stdout:
            *rows, rest = (rest + chunk).split(b"\n")
            for row in rows:
                match = Match(os.fsdecode(row)) if query.regex is None else _parse(row)
                if match is not None and wanted(match.path):
                    found.append(match)
                    if len(found) == query.limit:
                        return found
        status = await process.wait()
        complaint = await anext(process.stderr, b"") if status == 2 else b""
        # It is 2 for an unreadable file too, but then nothing is said.
        if status not in (0, 1) and (status != 2 or not query.is_folder or complaint):
            return None
    return found


def _parse(row: bytes) -> Match | None:
    if (parts := _FOUND.fullmatch(row)) is None:
        return None  # A notice about a binary file.
    path, line, column, text = parts.groups()
    before = text[: int(column or 1) - 1].decode("utf-8", "replace")
    return Match(os.fsdecode(path), int(line), excerpt(text.decode("utf-8", "replace"), len(before)))
