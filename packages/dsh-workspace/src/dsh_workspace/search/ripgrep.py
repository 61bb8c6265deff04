"""Search with ripgrep, to the same effect as in Python."""

import os
import re
from collections.abc import Callable
from posixpath import join

import anyio

from ..boundary import lineage
from ..fs import Disk, FileSystem
from ..subprocess import Subprocess
from .ignore import SOURCES, file_of, rules_above
from .query import LONGEST_LINE, SECONDS, TOO_SLOW, Match, Query, excerpt
from .walk import NEVER

_COMMON = (
    *("--no-config", "--no-messages", "--no-ignore-messages", "--no-ignore-global", "--hidden", "--color=never"),
    *(f"--glob=!{name}" for name in (*NEVER, "*\n*")),
)
_LINES = (
    *("--null", "--with-filename", "--no-heading", "--line-number", "--column", "--crlf", "--no-mmap"),
    *("--encoding=utf-8", f"--max-columns={LONGEST_LINE}", "--max-columns-preview"),
)
_FOUND = re.compile(rb"([^\0]+)\0(\d+):(?:(\d+):)?(.*)", re.DOTALL)
_ODD_RULES = (
    *(f"--glob={name}" for name in SOURCES if name != ".git"),
    *("--quiet", "--text", "--encoding=none", "--invert-match"),
    r"--regexp=^(?:\x{FEFF}?(?:#.*)?|(?:[^!{\t\x{FEFF}]|![^\s{])[^{\t]*)\r?$",
)
"""Finds a line that it reads unlike git: one with a BOM, a brace, a tab, a byte that is not UTF-8, or a lone "!"."""
_SIMPLE_NAME = re.compile(r"(?:[\w.*?-]|\{[\w.,-]+\})+")


async def search(
    fs: FileSystem, subprocess: Subprocess, program: str, query: Query, top: str, *, in_git: bool
) -> list[Match] | None:
    """`None` if ripgrep does not take the pattern, or would misread an ignore file."""
    argv, wanted = [program, *_COMMON], query.file_filter()
    with anyio.move_on_after(SECONDS):
        if not query.is_folder:
            return await _find(subprocess, argv, query, "/", wanted)
        flags, files = await fs.in_thread(lambda disk: _ignore_flags(disk, query.root, top, in_git=in_git))
        if flags is None:
            return None
        async with await subprocess.spawn([*argv, *flags, *_ODD_RULES, "--", *files, query.root], cwd=top) as check:
            found = await _find(subprocess, [*argv, *flags], query, top, wanted)
            return None if await check.wait() == 0 else found
    raise ValueError(TOO_SLOW)


def _ignore_flags(disk: Disk, root: str, top: str, *, in_git: bool) -> tuple[list[str] | None, list[str]]:
    """How to have it read the ignore files that count, if it can; and those of them that lie above `root`."""
    folders = lineage(root, top)
    named = [(folder, name) for name in reversed(SOURCES) for folder in folders if folder != root or name == ".git"]
    files = [path for pair in named if disk.kind(join(*pair)) and disk.kind(path := file_of(disk, *pair)) == "file"]
    alone = ["--no-require-git", "--no-ignore-parent"]
    if not rules_above(disk, top, root):
        return alone, files
    if in_git:
        return [], files
    # With no repository it would not stop at `top`. A file that it is given counts from there, and comes last.
    return ([*alone, f"--ignore-file={files[0]}"] if files == [join(top, ".gitignore")] else None), files


async def _find(
    subprocess: Subprocess, argv: list[str], query: Query, cwd: str, wanted: Callable[[str], bool]
) -> list[Match] | None:
    argv = argv.copy()
    # A type, unlike a glob, does not overrule ignore files. It only spares work: the filter decides.
    folders, _, name = (query.glob or "").rpartition("/")
    if _SIMPLE_NAME.fullmatch(name) and "**" not in name and not {"!", "{"} & set(folders):
        argv += [f"--type-add=wanted:{name}", "--type=wanted"]
    argv += ["--files"] if query.regex is None else [*_LINES, f"--max-count={query.limit}", f"--regexp={query.regex}"]
    found = await _collect(subprocess, [*argv, "--", query.root], cwd, query, wanted)
    if found is not None and len(found) == query.limit:
        # Sorting costs it its threads, so it is asked for only when it decides which results come first.
        found = await _collect(subprocess, [*argv, "--sort=path", "--", query.root], cwd, query, wanted)
    return found and sorted(found, key=lambda match: (match.path.split("/"), match.line))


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
    return Match(
        os.fsdecode(path), int(line), excerpt(text.removesuffix(b"\r").decode("utf-8", "replace"), len(before))
    )
