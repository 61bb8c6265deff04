"""A front end's choice of sandbox mode."""

from dsh_agent import Agent, AgentError
from dsh_workspace import Permissions


async def set_sandbox(agent: Agent, mode: str | None) -> None:
    """`None` leaves the configured mode. A patch could not do this: it would drop the row's other settings."""
    if mode is None:
        return
    if (permissions := agent.ctx.get(Permissions)) is None:
        raise AgentError("This profile has no row `permissions`, so there is no sandbox mode to set.", "NO_SERVICE")
    await permissions.set_mode(agent, mode)
