"""An agent's sandbox mode, as a front end shows and sets it."""

from dsh_agent import Agent, AgentError
from dsh_workspace import Permissions


def sandbox_of(agent: Agent) -> str | None:
    """An agent's sandbox mode; `None` if it has no workspace, or its profile no row `permissions`."""
    permissions = agent.ctx.get(Permissions)
    return permissions.mode(agent) if permissions and agent.workspace else None


async def set_sandbox(agent: Agent, mode: str | None) -> None:
    """Set an agent's sandbox mode; `None` leaves it. A patch would drop the row's other settings."""
    if mode is None:
        return
    if (permissions := agent.ctx.get(Permissions)) is None:
        raise AgentError("This profile has no row `permissions`, so there is no sandbox mode to set.", "NO_SERVICE")
    await permissions.set_mode(agent, mode)
