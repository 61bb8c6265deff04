"""An agent's sandbox mode, as a front end shows and sets it."""

from dsh_agent import Agent, AgentError
from dsh_workspace import SANDBOX_MODES, Permissions


def sandbox_of(agent: Agent) -> str | None:
    """An agent's sandbox mode; `None` if it has no workspace, or its profile no row `permissions`."""
    permissions = agent.ctx.get(Permissions)
    return permissions.mode(agent) if permissions and agent.workspace else None


async def set_sandbox(agent: Agent, mode: str | None, *, keep_narrower: bool = False) -> None:
    """Set an agent's sandbox mode; `None` leaves it.

    Give `keep_narrower` for a mode that was not chosen for this very session: one that was left narrower then stays so.
    """
    if mode is None:
        return
    if (permissions := agent.ctx.get(Permissions)) is None:
        raise AgentError("This profile has no row `permissions`, so there is no sandbox mode to set.", "NO_SERVICE")
    left = agent.session.transcript.latest.get("sandbox/mode")
    if keep_narrower and left is not None and mode in SANDBOX_MODES:
        mode = min(mode, left.data["mode"], key=SANDBOX_MODES.index)
    await permissions.set_mode(agent, mode)
