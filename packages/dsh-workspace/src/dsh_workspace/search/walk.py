"""List a tree's files as git would see them. This blocks, and runs in a worker thread."""

from collections.abc import Iterator
from contextlib import suppress
from posixpath import join

import anyio.from_thread

from ..fs import Disk
from ..posix.files import Entry
from .ignore import SOURCES, Rules, is_ignored, with_rules_of

NEVER = (".git", ".hg", ".svn")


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
                if not is_ignored(rules, path, is_folder=False):
                    yield path
            elif kind == "folder" and not is_ignored(rules, path, is_folder=True):
                with suppress(OSError):  # One unreadable folder should not end a search.
                    stack.append(_enter(disk, path, rules))
                    break
        else:
            stack.pop()


def _enter(disk: Disk, folder: str, rules: Rules) -> tuple[str, Iterator[Entry], Rules]:
    anyio.from_thread.check_cancelled()
    entries = sorted(disk.entries(folder))
    names = [name for name, _ in entries if name in SOURCES]
    return join(folder, ""), iter(entries), with_rules_of(disk, folder, names, rules)
