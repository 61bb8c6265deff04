"""Stop a turn that runs away."""

from cordis import Context, PluginConfig
from pydantic import PositiveInt

from ..agent import Agent
from ..hooks import TURN_STOPPING, Stop

name = "agent-limits"


class Config(PluginConfig):
    max_steps: PositiveInt = 500
    """Model requests in one turn, retries aside."""


def apply(ctx: Context, config: Config) -> None:
    def check(agent: Agent, goes_on: bool) -> Stop | None:
        if goes_on and agent.session.transcript.step >= config.max_steps:
            advice = "Go on in the same session, or raise `max_steps` on the row agent-limits."
            return Stop("max-steps", f"The turn stopped at the limit of {config.max_steps} steps. {advice}")
        return None

    ctx.on(TURN_STOPPING, check)
