"""What ignore files name. This blocks, and runs in a worker thread."""

import re
from collections.abc import Collection, Iterator
from contextlib import suppress
from posixpath import dirname, join
from typing import NamedTuple

from wcmatch import glob as wcglob

from .. import git
from ..boundary import lineage
from ..fs import Disk

SOURCES = (".rgignore", ".ignore", ".gitignore", ".git")
"""An earlier kind overrules a later one, at whatever depth. `.git` stands for its `info/exclude`."""

_MAX_BYTES = 1 << 20
_FLAGS = wcglob.GLOBSTAR | wcglob.DOTGLOB | wcglob.FORCEUNIX
_LINE = re.compile(r"(?!#)(!?)((?:\\.|[^\\])*?)(/?) *\r?")


class _Rule(NamedTuple):
    source: str
    start: int
    """How much of a path is the folder that the rule counts from; 0 for a rule about the name alone."""
    pattern: re.Pattern[str]
    only_folders: bool
    ignores: bool


Rules = tuple[_Rule, ...]
"""The first that matches decides."""


def is_ignored(rules: Rules, path: str, *, is_folder: bool) -> bool:
    """As in git, a rule speaks of an entry alone, and not of what lies below it."""
    name = path.rpartition("/")[2]
    for _, start, pattern, only_folders, ignores in rules:
        if (is_folder or not only_folders) and pattern.match(path[start:] if start else name):
            return ignores
    return False


def rules_above(disk: Disk, top: str, root: str) -> Rules:
    """Those from `top` down. There are none for a folder that they ignore, since it was asked for by name."""
    rules: Rules = ()
    for folder in lineage(root, top)[1:]:
        above = dirname(folder)
        rules = with_rules_of(disk, above, [name for name in SOURCES if disk.kind(join(above, name))], rules)
        if is_ignored(rules, folder, is_folder=True):
            return ()
    return rules


def with_rules_of(disk: Disk, folder: str, sources: Collection[str], outer: Rules) -> Rules:
    if not sources:
        return outer
    if ".git" in sources:  # A repository takes no rules from the one around it.
        outer = tuple(rule for rule in outer if not rule.source.startswith(".git"))
    own = [rule for source in sources for rule in _read(disk, folder, source)]
    return tuple(sorted([*own, *outer], key=lambda rule: SOURCES.index(rule.source)))


def file_of(disk: Disk, folder: str, source: str) -> str:
    return join(git.shared_by(disk, folder), "info/exclude") if source == ".git" else join(folder, source)


def _read(disk: Disk, folder: str, source: str) -> Iterator[_Rule]:
    text = ""
    with suppress(OSError):
        text = disk.read(file_of(disk, folder, source), 0, _MAX_BYTES).decode("utf-8-sig", "surrogateescape")
    for line in reversed(text.split("\n")):
        if (parts := _LINE.fullmatch(line)) and (glob := parts[2]).strip("/"):
            start = len(join(folder, "")) if "/" in glob else 0
            (regex,), _ = wcglob.translate(glob.lstrip("/") + "/*" * glob.endswith("/**"), flags=_FLAGS)
            with suppress(re.error):  # Git skips a line that it cannot read.
                yield _Rule(source, start, re.compile(regex), bool(parts[3]), not parts[1])
