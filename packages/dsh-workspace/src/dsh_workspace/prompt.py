"""Find an agent's workspace through `ctx.fs`, and tell the model where it works and what it may do."""

from collections.abc import Awaitable

from cordis import Next
from dsh_agent import WORKSPACE, Agent, AgentError

from .context import WorkspaceContext

name = "workspace-prompt"
inject = ["system_prompt", "fs", "permissions"]

_CONFINED = (
    "$TMPDIR, which they also see as /tmp. They cannot change git's config or hooks, read secrets or .env files, or "
    "use Unix sockets. There is no network: a server is reachable only from the command that starts it."
)
_MODES = {
    "read-only": f"Edits need the user's approval. Commands can write only in {_CONFINED}",
    "workspace-write": f"Commands can write only in the workspace and {_CONFINED}",
    "danger-full-access": "Nothing is confined, so take care.",
}


def _section(agent: Agent) -> str | None:
    return agent.workspace and (
        f"Your workspace is {agent.workspace}, and relative paths start there. "
        "Look at its files before you answer questions about them, and check what you change."
    )


def apply(ctx: WorkspaceContext) -> None:
    async def resolve(folder: str, _: Next[Awaitable[str]]) -> str:
        try:
            path = await ctx.fs.resolve(folder, ".")
            if (await ctx.fs.stat(path)).kind == "folder":
                return path
        except (FileNotFoundError, NotADirectoryError, ValueError):
            pass
        except OSError as error:
            raise AgentError(f"The workspace {folder} cannot be reached: {error}", "INVALID_WORKSPACE") from None
        raise AgentError(f"The workspace {folder} is not a folder.", "INVALID_WORKSPACE")

    async def mode(agent: Agent) -> str | None:
        if agent.workspace is None:
            return None
        await ctx.permissions.log_mode(agent)
        current = ctx.permissions.mode(agent)
        return f"The sandbox mode is {current}. {_MODES[current]}"

    ctx.on(WORKSPACE, resolve)
    ctx.system_prompt.section("workspace", _section, order=50)
    ctx.system_prompt.note("sandbox", mode)
