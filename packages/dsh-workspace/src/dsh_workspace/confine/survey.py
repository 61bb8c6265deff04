"""What in a workspace a command must not see or change, and what it has left that would run unconfined."""

import os
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from posixpath import basename, dirname, join

from .. import git
from ..boundary import Boundary, is_env_file, within
from ..fs import Disk, FileSystem
from ..posix.files import Kind
from ..subprocess import Subprocess

# A closed folder is listed with a slash after it.
_FIND = (
    *("-type", "d", "!", "-perm", "-500", "-prune", "-exec", "printf", r"%s/\0", "{}", "+", "-o"),
    *("(", "-name", "HEAD", "-o", "-name", ".git", "-o", "-iname", ".env*", ")", "-print0"),
)


@dataclass(slots=True)
class Survey:
    roots: Sequence[str]
    """The folders that were looked through: the workspace, and any other that the command may write."""
    repositories: set[str] = field(default_factory=set)
    pointers: dict[str, str] = field(default_factory=dict)
    """Each `.git` and `commondir`, and where it leads."""
    guarded: dict[str, tuple[str, Kind | None]] = field(default_factory=dict)
    """Each path that must stay as it is: its real path, and what is there."""
    work_trees: list[str] = field(default_factory=list)
    """Those that `git worktree` has linked to the repositories."""
    env_files: list[str] = field(default_factory=list)
    closed: list[str] = field(default_factory=list)
    """Folders that cannot be listed, and so could hold anything."""

    @property
    def related(self) -> list[str]:
        """What git must see: it takes a work tree that is out of sight for deleted, and may prune it."""
        return sorted({*self.repositories, *self.work_trees})

    @property
    def read_only(self) -> list[str]:
        """The part of `guarded` that a mount can protect."""
        return sorted({real for real, kind in self.guarded.values() if kind and self.holds(real)} - {*self.roots})

    def holds(self, path: str) -> bool:
        return any(within(path, root) for root in self.roots)


async def survey(fs: FileSystem, subprocess: Subprocess, boundary: Boundary, roots: Sequence[str]) -> Survey:
    listing = await subprocess.run(["find", *roots, *_FIND])
    if listing.status not in (0, 1):  # 1 is for files that came and went, or are another user's.
        raise OSError(f"the workspace cannot be listed: {listing.stderr.decode('utf-8', 'replace').strip()}")
    paths = os.fsdecode(listing.stdout).split("\0")[:-1]
    return await fs.in_thread(lambda disk: _examine(disk, boundary, roots, paths))


def _examine(disk: Disk, boundary: Boundary, roots: Sequence[str], paths: list[str]) -> Survey:
    found = Survey(roots)
    guarded = list(boundary.guarded)

    def follow(pointer: str) -> None:
        target = found.pointers[pointer] = git.pointed_at(disk, pointer)
        if target != pointer:
            guarded.append(pointer)
        add(target)

    def add(repository: str) -> None:
        if repository not in found.repositories:
            found.repositories.add(repository)
            guarded.extend(git.controls(disk, repository))
            if disk.kind(join(repository, "commondir")):
                follow(join(repository, "commondir"))
                found.work_trees += filter(None, [git.work_tree(disk, repository)])

    top = git.top_level(disk, boundary.root)
    for path in [*paths, *([join(top, ".git")] if top else [])]:
        with suppress(OSError):  # It has gone since.
            if path.endswith("/"):
                found.closed.append(path[:-1])
            elif basename(path) == ".git":
                follow(path)
                guarded.extend(git.tree_controls(disk, dirname(path)))
            elif basename(path) == "HEAD" and git.is_repository(disk, dirname(path)):
                add(dirname(path))
            elif is_env_file(path) and disk.kind(real := disk.resolve(path, "/")) == "file":
                found.env_files.append(real)
    found.guarded = {path: _state(disk, path) for path in guarded}
    return found


def _state(disk: Disk, path: str) -> tuple[str, Kind | None]:
    real = disk.resolve(path, "/")
    return real, disk.kind(real)


def left_behind(disk: Disk, before: Survey, after: Survey) -> list[str]:
    """What no mount could prevent, because it did not exist or was a symlink."""
    suspects = []
    for path, was in before.guarded.items():
        if (now := _state(disk, path)) != was and (now[1] or now[0] != was[0]):
            suspects.append(now[0] if now[0] == was[0] else path)
    for pointer, target in after.pointers.items():
        if before.pointers.get(pointer) != target and not before.holds(target):
            suspects.append(pointer)
    for repository in after.repositories - before.repositories:
        for path in (join(repository, name) for name in git.CONTROLS if name != "commondir"):
            if disk.kind(path) and not (disk.resolve(path, "/") == path and git.is_harmless(disk, path)):
                suspects.append(path)
    # Config that stays may name a folder of hooks in each work tree. In a new one, that was not protected.
    for top in (dirname(path) for path in after.pointers.keys() - before.pointers if basename(path) == ".git"):
        controls = git.tree_controls(disk, top)
        if {join(top, ".git"), *controls}.isdisjoint(suspects):
            new = (path for path in controls if within(path, top) and path not in before.guarded)
            suspects += (path for path in new if disk.kind(path) and not git.is_harmless(disk, path))
    return sorted({path for path in suspects if before.holds(path)} - {*before.roots})
