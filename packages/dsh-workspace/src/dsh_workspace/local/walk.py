"""List a tree's files as git would see them."""

import os
import re
from collections.abc import Iterator
from contextlib import suppress
from operator import attrgetter
from pathlib import Path

import anyio.from_thread
from pathspec import GitIgnoreSpec

from ..boundary import Boundary

_IGNORE_FILES = {".git": ".git/info/exclude", ".gitignore": ".gitignore", ".ignore": ".ignore"}
_NEVER = {".git", ".hg", ".svn"}

Rules = tuple[tuple[int, GitIgnoreSpec], ...]
"""Deepest first: each folder's rules, and how much of a path is that folder."""


def walk(boundary: Boundary, root: str) -> Iterator[str]:
    """Regular files, depth first, in name order. Rules from the workspace down to `root` count too."""
    rules: Rules = ()
    for parent in reversed(Path(root).parents):
        if parent.is_relative_to(boundary.root):
            rules = _with_rules_of(str(parent), list(_IGNORE_FILES), rules)
    if _ignored(rules, root + "/"):
        rules = ()  # It was asked for by name.
    stack = [_entries(root, rules)]
    while stack:
        entries, rules = stack[-1]
        for entry in entries:
            if entry.name in _NEVER or boundary.hides(entry.path, entry.name):
                continue
            if entry.is_file(follow_symlinks=False):
                if not _ignored(rules, entry.path):
                    yield entry.path
            elif entry.is_dir(follow_symlinks=False) and not _ignored(rules, entry.path + "/"):
                with suppress(OSError):  # One unreadable folder should not end a search.
                    stack.append(_entries(entry.path, rules))
                    break
        else:
            stack.pop()


def _entries(folder: str, rules: Rules) -> tuple[Iterator[os.DirEntry[str]], Rules]:
    anyio.from_thread.check_cancelled()
    with os.scandir(folder) as scan:
        entries = sorted(scan, key=attrgetter("name"))
    return iter(entries), _with_rules_of(folder, [e.name for e in entries if e.name in _IGNORE_FILES], rules)


def _with_rules_of(folder: str, names: list[str], outer: Rules) -> Rules:
    lines: list[str] = []
    for path in (Path(folder, _IGNORE_FILES[name]) for name in names):
        with suppress(OSError):
            lines += path.read_text("utf-8-sig", "replace").split("\n") if path.is_file() else []
    if not lines:
        return outer
    return ((len(os.path.join(folder, "")), GitIgnoreSpec.from_lines(filter(_is_rule, lines))), *outer)


def _is_rule(line: str) -> bool:
    """Git skips a line that it cannot read."""
    try:
        return bool(GitIgnoreSpec.from_lines([line]).patterns)
    except (ValueError, re.error):
        return False


def _ignored(rules: Rules, path: str) -> bool:
    for start, spec in rules:
        if (verdict := spec.check_file(path[start:]).include) is not None:
            return verdict
    return False
