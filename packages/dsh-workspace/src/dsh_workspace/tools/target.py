"""From the path that a model gave to one that it may use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass
from posixpath import basename, dirname, join

from dsh_agent import Agent, ToolCall, ToolError, approve

from .. import git
from ..boundary import Boundary, is_env_file, lineage, within, within_any
from ..context import WorkspaceContext
from ..fs import Disk, Stat
from ..permissions import places_of
from ..posix.files import FileChangedError

STALE = "has changed since you read it. Read it again."


def has_workspace(agent: Agent) -> bool:
    return agent.workspace is not None


@dataclass(frozen=True, slots=True)
class Target:
    path: str
    """The real path."""
    stat: Stat | None
    """`None` only for a file that is to be made."""
    boundary: Boundary

    @property
    def is_folder(self) -> bool:
        return self.stat is not None and self.stat.kind == "folder"

    @property
    def shown(self) -> str:
        return self.boundary.show(self.path)


@asynccontextmanager
async def target(ctx: WorkspaceContext, call: ToolCall, given: str, *, writing: bool = False) -> AsyncIterator[Target]:
    """Resolve a path, and ask the user if it may not be read. A writer calls `allow_write` instead, with its diff.

    It needs "fs" and "permissions". Errors of the file system inside the block are worded for the model.
    """
    try:
        if "\0" in given:
            raise ValueError("a path cannot hold a NUL")
        boundary = await places_of(ctx.permissions).boundary(call.agent)
        named = await places_of(ctx.permissions).temp(call.agent) + given[7:] if within(given, "$TMPDIR") else given
        path = await ctx.fs.resolve(named, boundary.root)
        stat = await _stat(ctx, path)
        is_venv = stat is not None and stat.kind == "folder" and is_env_file(path)
        if not writing and (why := _off_limits(ctx, call.agent, boundary, join(path, "") if is_venv else path)):
            await approve(call, reason=f"{given} {why}.", subject=f"Read {path}", kind="text", key=f"read {path}")
        if stat is None and not writing:
            raise FileNotFoundError(path)
        if stat is not None and stat.kind == "other":
            raise ToolError(f"{given} is not a regular file or a folder.", "FS_ERROR")
        yield Target(path, stat, boundary)
    except FileNotFoundError:
        raise ToolError(f"{given} does not exist. Use glob to find files.", "FS_NOT_FOUND") from None
    except FileChangedError:
        raise ToolError(f"{given} {STALE}", "FS_STALE_VERSION") from None
    except OSError as error:
        verb = "write" if writing else "read"
        raise ToolError(f"Cannot {verb} {given}: {error.strerror or error}.", "FS_ERROR") from None
    except ValueError as error:
        raise ToolError(f"The arguments are not valid: {error}.", "INVALID_ARGS") from None


async def allow_write(ctx: WorkspaceContext, call: ToolCall, found: Target, diff: str) -> None:
    """Return if the mode allows the write, or else the user."""
    mode, path = ctx.permissions.mode(call.agent), found.path
    if mode == "danger-full-access":
        return
    why = _off_limits(ctx, call.agent, found.boundary, path)
    if why is None and within(path, found.boundary.root):
        if await ctx.fs.in_thread(lambda disk: _is_guarded(disk, found.boundary, path)):
            why = "could run commands outside the sandbox"
        elif mode == "read-only":
            why = "cannot be changed in read-only mode"
    if why is not None:
        await approve(call, reason=f"{found.shown} {why}.", subject=diff, kind="diff", key=f"write {path}")


async def _stat(ctx: WorkspaceContext, path: str) -> Stat | None:
    try:
        return await ctx.fs.stat(path)
    except FileNotFoundError:
        return None


def _off_limits(ctx: WorkspaceContext, agent: Agent, boundary: Boundary, path: str) -> str | None:
    if ctx.permissions.mode(agent) == "danger-full-access":
        return None
    if boundary.hides(path):
        return "may hold secrets"
    temp = places_of(ctx.permissions).temp_if_made(agent)
    if within(path, boundary.root) or (temp is not None and within(path, temp)):
        return None
    return f"is outside the workspace, {boundary.root}"


def _is_guarded(disk: Disk, boundary: Boundary, path: str) -> bool:
    """Stricter than the sandbox, since no sweep follows: all of a repository's own folder, and any HEAD."""
    root, guarded = boundary.root, list(boundary.guarded)
    if basename(path).lower() == "head" or ".git" in path[len(root) :].lower().split("/"):
        return True
    if within(boundary.home, root) and path.startswith(join(boundary.home, ".")):
        return True
    for folder in lineage(dirname(path), git.top_level(disk, root) or root):
        if disk.kind(join(folder, "HEAD")):
            guarded += git.controls(disk, folder)
        if disk.kind(join(folder, ".git")):
            guarded += git.tree_controls(disk, folder)
    real = (disk.resolve(item, "/") for item in guarded)
    return within_any(path, (item for item in real if not within(root, item)))
