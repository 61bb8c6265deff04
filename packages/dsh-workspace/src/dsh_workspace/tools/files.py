"""The `read`, `write` and `edit` tools."""

from typing import Annotated, Any
from weakref import WeakKeyDictionary

import anyio
from cordis import Parallel
from dsh_agent import Agent, ToolCall, ToolError, ToolResult
from dsh_llm import TextBlock
from pydantic import Field

from ..context import WorkspaceContext
from . import text
from .schema import Omittable
from .target import STALE, Target, allow_write, has_workspace, target
from .view import view

name = "tool-fs"
inject = ["tools", "fs", "permissions"]

FILE_USED: Parallel[Agent, str] = Parallel("fs/file-used")
"""A tool has read or written the file at this real path."""

MAX_EDIT_BYTES = 32 << 20

_LOGGED_DIFF_CHARS = 50_000


def apply(ctx: WorkspaceContext) -> None:
    versions: WeakKeyDictionary[Agent, dict[str, str]] = WeakKeyDictionary()

    async def observe(agent: Agent, path: str, version: str) -> None:
        versions.setdefault(agent, {})[path] = version
        await ctx.parallel(FILE_USED, agent, path)

    async def read(
        call: ToolCall,
        file_path: str,
        offset: Omittable[Annotated[int, Field(ge=0)]] = None,
        limit: Omittable[Annotated[int, Field(ge=1)]] = None,
    ) -> ToolResult:
        """Read an image, or text with line numbers: `limit` lines from line `offset`."""
        async with target(ctx, call, file_path) as found:
            if found.is_folder or found.stat is None:
                raise ToolError(f"{file_path} is a folder. Use glob to list it.", "FS_ERROR")
            content = await view(ctx.fs, found.path, found.stat.size, offset or 1, limit)
            await observe(call.agent, found.path, found.stat.version)
            return ToolResult.of(content)

    async def write(call: ToolCall, file_path: str, content: str) -> ToolResult:
        """Create a file, or replace one that you have read."""
        async with target(ctx, call, file_path, writing=True) as found:
            if file_path.endswith("/"):
                raise ValueError("the path of a file cannot end in a slash")
            if found.stat is None:
                return await save(call, found, None, content, "Created")
            old = await load(call, found)
            return await save(call, found, old, text.saved_like(old, content), "Replaced")

    async def edit(
        call: ToolCall, file_path: str, old_string: str, new_string: str, replace_all: Omittable[bool] = None
    ) -> ToolResult:
        """Replace exact text (no line numbers) in a file that you have read. It must be unique, or replace_all."""
        async with target(ctx, call, file_path, writing=True) as found:
            old = await load(call, found)
            new, count = await anyio.to_thread.run_sync(text.replace, old, old_string, new_string, bool(replace_all))
            return await save(call, found, old, new, "Edited" if count == 1 else f"Edited {count} places in")

    async def load(call: ToolCall, found: Target) -> str:
        if found.stat is None:
            raise FileNotFoundError(found.path)
        if found.is_folder:
            raise ToolError(f"{found.shown} is a folder.", "FS_ERROR")
        if (seen := versions.get(call.agent, {}).get(found.path)) is None:
            raise ToolError(f"Read {found.shown} before you change it.", "FS_NOT_OBSERVED")
        if seen != found.stat.version:
            raise ToolError(f"{found.shown} {STALE}", "FS_STALE_VERSION")
        if found.stat.size > MAX_EDIT_BYTES:
            raise ToolError(f"{found.shown} is over {MAX_EDIT_BYTES >> 20} MiB, too large to edit.", "FS_TOO_LARGE")
        return text.decode(await ctx.fs.read(found.path, 0, found.stat.size), found.shown)

    async def save(call: ToolCall, found: Target, old: str | None, new: str, done: str) -> ToolResult:
        diff = await anyio.to_thread.run_sync(text.diff, old, new, found.shown)
        await allow_write(ctx, call, found, diff)
        written = await ctx.fs.write(found.path, new.encode(), found.stat.version if found.stat else None)
        await observe(call.agent, found.path, written.version)
        meta: dict[str, Any] = {"diff": diff}
        if len(diff) > _LOGGED_DIFF_CHARS:
            rest = diff[_LOGGED_DIFF_CHARS - 1 :]  # With the line break before a line that starts at the cut.
            meta["diff"] = f"{diff[:_LOGGED_DIFF_CHARS]}\n(The rest of the diff is left out.)\n"
            meta["left_out"] = {"added": rest.count("\n+"), "removed": rest.count("\n-")}
        return ToolResult((TextBlock(f"{done} {found.shown}."),), meta=meta)

    ctx.tools.register(read, when=has_workspace, parallel=True)
    ctx.tools.register(write, when=has_workspace)
    ctx.tools.register(edit, when=has_workspace)
