"""The parts of a repository from which git takes commands to run."""

import re
from contextlib import suppress
from posixpath import basename, dirname, join

from .boundary import lineage, within
from .fs import Disk

CONTROLS = ("config", "config.worktree", "commondir", "hooks")

_USER_CONFIGS = ("~/.gitconfig", "~/.config/git/config")
_MAX_BYTES = 1 << 20
_NAMED_PATH = re.compile(r'^\s*(hookspath|path)\s*=\s*"?([^"#;\r\n\0]*[^"#;\s\0])', re.IGNORECASE | re.MULTILINE)
_HARMLESS_LINE = re.compile(
    r'\[(core|user|extensions|(remote|branch) "[\w./+-]+")\]'
    r"|(repositoryformatversion|filemode|bare|logallrefupdates|ignorecase|precomposeunicode|symlinks|autocrlf"
    r"|objectformat|refstorage|name|email|fetch|merge|remote|url) = (?!.*::)[^\\\r]*|",
    re.IGNORECASE,
)


def top_level(disk: Disk, folder: str) -> str | None:
    """The root of the work tree that holds a folder."""
    return next((above for above in reversed(lineage(folder)) if disk.kind(join(above, ".git"))), None)


def is_repository(disk: Disk, folder: str) -> bool:
    """For a folder that has a HEAD. Git takes any such folder for one, whatever its name."""
    names = {entry.name for entry in disk.entries(folder)}
    return "commondir" in names or {"objects", "refs"} <= names


def pointed_at(disk: Disk, pointer: str) -> str:
    """Where a `.git` or `commondir` leads, be it a folder, a link or a file that names one."""
    real = disk.resolve(pointer, "/")
    if disk.kind(real) != "file":
        return real
    named = _text(disk, real).partition("\0")[0].rstrip("\r\n")
    return disk.resolve(
        join(dirname(pointer), named.removeprefix("gitdir: ") if pointer.endswith(".git") else named), "/"
    )


def shared_by(disk: Disk, top: str) -> str:
    """The repository that holds a work tree's objects and branches."""
    repository = pointed_at(disk, join(top, ".git"))
    return pointed_at(disk, shared) if disk.kind(shared := join(repository, "commondir")) else repository


def repository_outside(disk: Disk, folder: str) -> str | None:
    """That of a subfolder, a linked work tree or a submodule, which lies apart from the folder itself."""
    if (top := top_level(disk, folder)) is None:
        return None
    repository = shared_by(disk, top)
    apart = not (within(repository, folder) or within(folder, repository))
    return repository if apart and disk.kind(join(repository, "HEAD")) and is_repository(disk, repository) else None


def work_tree(disk: Disk, repository: str) -> str | None:
    """The linked one that a repository names, if that names it too. A command could forge the first alone."""
    pointer = disk.resolve(_text(disk, join(repository, "gitdir")).partition("\0")[0].rstrip("\r\n"), repository)
    return dirname(pointer) if disk.kind(pointer) == "file" and pointed_at(disk, pointer) == repository else None


def tree_controls(disk: Disk, top: str) -> list[str]:
    """The `controls` of all that serves a work tree."""
    repositories = dict.fromkeys([pointed_at(disk, join(top, ".git")), shared_by(disk, top)])
    return [path for repository in repositories for path in controls(disk, repository, top)]


def controls(disk: Disk, repository: str, top: str | None = None) -> list[str]:
    """Its config and hooks, and the files that they and the user's own config lead to. They need not exist.

    A relative `core.hooksPath` counts from `top`, the work tree in which git runs.
    """
    paths = [join(repository, name) for name in CONTROLS]
    work_tree = top or (dirname(repository) if basename(repository) == ".git" else repository)
    configs, hooks = [*paths[:2], *_USER_CONFIGS], [paths[-1]]
    for config in configs:  # It grows as includes are found.
        for key, value in _NAMED_PATH.findall(_text(disk, disk.resolve(config, "/"))):
            is_include = key.lower() == "path"
            path = disk.resolve(value, disk.resolve(dirname(config), "/") if is_include else work_tree)
            if path not in paths and path != work_tree:
                paths.append(path)
                (configs if is_include else hooks).append(path)
    for folder in hooks:
        with suppress(OSError):
            paths += (join(folder, name) for name, kind in disk.entries(disk.resolve(folder, "/")) if kind == "other")
    return paths


def is_harmless(disk: Disk, control: str) -> bool:
    """Whether config or hooks hold no more than `git init` and `git clone` put there."""
    try:
        found = disk.stat(control)
        if found.kind == "folder":
            return all(name.endswith(".sample") for name, _ in disk.entries(control))
        if found.kind != "file" or found.size > _MAX_BYTES:
            return False
        lines = disk.read(control, 0, _MAX_BYTES).decode("utf-8", "replace").split("\n")
    except OSError:
        return False
    return all(_HARMLESS_LINE.fullmatch(line.strip(" \t")) for line in lines)


def _text(disk: Disk, path: str) -> str:
    try:
        data = disk.read(path, 0, _MAX_BYTES) if disk.kind(path) else b""  # Spares a remote host a round trip.
    except OSError:
        return ""
    return data.decode("utf-8", "surrogateescape")
