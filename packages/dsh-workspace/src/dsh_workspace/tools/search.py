"""The `glob` and `grep` tools."""

from typing import Annotated

from dsh_agent import ToolCall, ToolError
from pydantic import Field

from .. import git
from ..boundary import within
from ..context import WorkspaceContext
from ..programs import find_program
from .schema import Omittable
from .target import Target, has_workspace, target

name = "tool-fs-search"
inject = ["tools", "fs", "subprocess", "permissions"]

MAX_FILES = 500
MAX_MATCHES = 200
MAX_BYTES = 48_000

Pattern = Annotated[str, Field(min_length=1)]


def apply(ctx: WorkspaceContext) -> None:
    ripgreps: dict[str, str | None] = {}

    async def glob(call: ToolCall, pattern: Pattern, path: Omittable[str] = None) -> str:
        """List files that match, such as *.py (any depth) or src/**/*.{js,ts}. Skips what git ignores."""
        async with target(ctx, call, path or ".") as found:
            if not found.is_folder:
                raise ToolError(f"{path} is a file, not a folder.", "INVALID_ARGS")
            return _listing(await search(found, pattern, None, MAX_FILES + 1), MAX_FILES, "files")

    async def grep(
        call: ToolCall, pattern: Pattern, path: Omittable[str] = None, include: Omittable[str] = None
    ) -> str:
        """Find lines by regex; (?i) ignores case. `include` is a glob. Skips what git ignores."""
        async with target(ctx, call, path or ".") as found:
            return _listing(await search(found, include or None, pattern, MAX_MATCHES + 1), MAX_MATCHES, "lines")

    async def search(found: Target, glob: str | None, regex: str | None, limit: int) -> list[str]:
        from ..search import python, ripgrep  # Their libraries are loaded only by turns that search.
        from ..search.query import Query

        workspace = found.boundary.root
        query = Query(found.boundary, found.path, found.is_folder, glob, regex, limit)
        start = workspace if within(found.path, workspace) else found.path
        repository = await ctx.fs.in_thread(lambda disk: git.top_level(disk, start))
        top = repository or start
        if workspace not in ripgreps:
            ripgreps[workspace] = await find_program(ctx.fs, ctx.subprocess, "rg", workspace)
        matches = None
        if program := ripgreps[workspace]:
            matches = await ripgrep.search(ctx.fs, ctx.subprocess, program, query, top, in_git=bool(repository))
        if matches is None:
            matches = await ctx.fs.in_thread(lambda disk: python.search(disk, query, top))
        show = found.boundary.show
        return [show(path) if regex is None else f"{show(path)}:{line}:{text}" for path, line, text in matches]

    ctx.tools.register(glob, when=has_workspace, parallel=True)
    ctx.tools.register(grep, when=has_workspace, parallel=True)


def _listing(rows: list[str], limit: int, noun: str) -> str:
    size = 0
    for count, row in enumerate(rows):
        size += len(row.encode(errors="replace")) + 1
        if count == limit or size > MAX_BYTES:
            return "\n".join([*rows[:count], f"(These are the first {count} {noun}. Narrow the pattern or the path.)"])
    return "\n".join(rows) or f"No {noun} match."
