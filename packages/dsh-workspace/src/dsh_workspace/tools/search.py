"""The `glob` and `grep` tools."""

from typing import Annotated

from dsh_agent import ToolCall, ToolError
from pydantic import Field

from ..fs import WorkspaceContext
from .target import has_workspace, target

name = "tool-fs-search"
inject = ["tools", "fs"]

MAX_FILES = 500
MAX_MATCHES = 200


def apply(ctx: WorkspaceContext) -> None:
    async def glob(
        call: ToolCall,
        pattern: Annotated[str, Field(min_length=1, description="Such as *.py (any depth) or src/**/*.{js,ts}")],
        path: Annotated[str | None, Field(description="Folder; the workspace by default")] = None,
    ) -> str:
        """List files by name. What git ignores is skipped."""
        async with target(ctx.fs, call, path or ".") as found:
            if found.kind != "folder":
                raise ToolError(f"{path} is a file, not a folder.", "INVALID_ARGS")
            paths = await ctx.fs.find(found.boundary, found.path, pattern, MAX_FILES + 1)
        return _listing([found.boundary.relative(file) for file in paths], MAX_FILES, "files")

    async def grep(
        call: ToolCall,
        pattern: Annotated[str, Field(min_length=1, description="Regular expression; (?i) ignores case")],
        path: Annotated[str | None, Field(description="File or folder; the workspace by default")] = None,
        include: Annotated[str | None, Field(description="Only files that match this glob")] = None,
    ) -> str:
        """Find lines in files, as path:line:text. What git ignores is skipped."""
        async with target(ctx.fs, call, path or ".") as found:
            matches = await ctx.fs.search(found.boundary, found.path, pattern, include or None, MAX_MATCHES + 1)
        return _listing([f"{found.boundary.relative(m.path)}:{m.line}:{m.text}" for m in matches], MAX_MATCHES, "lines")

    ctx.tools.register(glob, when=has_workspace)
    ctx.tools.register(grep, when=has_workspace)


def _listing(rows: list[str], limit: int, noun: str) -> str:
    if len(rows) > limit:
        rows[limit:] = [f"(These are the first {limit} {noun}. Narrow the pattern or the path.)"]
    return "\n".join(rows) or f"No {noun} match."
