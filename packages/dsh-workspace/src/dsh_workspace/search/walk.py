"""List a tree's files as git would see them. This blocks, and runs in a worker thread."""

import re
from collections.abc import Iterable, Iterator
from contextlib import suppress
from posixpath import dirname, join

import anyio.from_thread
from pathspec import GitIgnoreSpec

from ..boundary import lineage
from ..fs import Disk, Entry

IGNORE_FILES = {".git": ".git/info/exclude", ".gitignore": ".gitignore", ".ignore": ".ignore"}
NEVER = (".git", ".hg", ".svn")

_MAX_RULE_BYTES = 1 << 20

Rules = tuple[tuple[int, GitIgnoreSpec], ...]
"""Deepest first: each folder's rules, and how much of a path is that folder."""


def rules_above(disk: Disk, top: str, root: str) -> Rules:
    """Those from `top` down. There are none for a folder that they ignore, since it was asked for by name."""
    rules: Rules = ()
    for folder in lineage(dirname(root), top) if root != top else ():
        rules = _with_rules_of(disk, folder, IGNORE_FILES, rules)
    return () if _ignored(rules, root + "/") else rules


def walk(disk: Disk, root: str, rules: Rules) -> Iterator[str]:
    """Regular files, depth first, in name order."""
    stack = [_enter(disk, root, rules)]
    while stack:
        prefix, entries, rules = stack[-1]
        for name, kind in entries:
            path = prefix + name
            if name in NEVER or "\n" in name:
                continue
            if kind == "file":
                if not _ignored(rules, path):
                    yield path
            elif kind == "folder" and not _ignored(rules, path + "/"):
                with suppress(OSError):  # One unreadable folder should not end a search.
                    stack.append(_enter(disk, path, rules))
                    break
        else:
            stack.pop()


def _enter(disk: Disk, folder: str, rules: Rules) -> tuple[str, Iterator[Entry], Rules]:
    anyio.from_thread.check_cancelled()
    entries = sorted(disk.entries(folder))
    names = [name for name, _ in entries if name in IGNORE_FILES]
    return join(folder, ""), iter(entries), _with_rules_of(disk, folder, names, rules)


def _with_rules_of(disk: Disk, folder: str, names: Iterable[str], outer: Rules) -> Rules:
    lines: list[str] = []
    for name in names:
        with suppress(OSError):
            data = disk.read(join(folder, IGNORE_FILES[name]), 0, _MAX_RULE_BYTES)
            lines += filter(_is_rule, data.decode("utf-8-sig", "replace").split("\n"))
    return ((len(join(folder, "")), GitIgnoreSpec.from_lines(lines)), *outer) if lines else outer


def _is_rule(line: str) -> bool:
    """Git skips a line that it cannot read."""
    try:
        return any(pattern.include is not None for pattern in GitIgnoreSpec.from_lines([line]).patterns)
    except (ValueError, re.error):
        return False


def _ignored(rules: Rules, path: str) -> bool:
    for start, spec in rules:
        if (verdict := spec.check_file(path[start:]).include) is not None:
            return verdict
    return False
