"""Stop a turn that runs away, and say which limit it met. A subagent counts against each turn above it."""

from collections.abc import Awaitable

import anyio
from cordis import Context, Next, PluginConfig
from dsh_llm import GenerateOptions, Usage
from pydantic import PositiveFloat, PositiveInt

from ..agent import Agent
from ..errors import AgentError
from ..hooks import AGENT_REQUEST, TURN_STARTED, TURN_STOPPING, Stop
from ..prices import Prices
from ..session.session import now
from ..session.transcript import Spent
from ..turn import Turn

name = "agent-limits"


class Config(PluginConfig):
    max_steps: PositiveInt = 500
    """Model requests in one turn, retries aside."""
    max_seconds: PositiveFloat | None = None
    """Time for one turn. It stops the turn even in the middle of a request or a tool."""
    max_tokens: PositiveInt | None = None
    """Tokens in and out over one turn, checked after each step."""
    max_cost: PositiveFloat | None = None
    """US dollars for one turn, checked after each step. A model whose price is unknown is refused."""


def _stop(limit: str, amount: str) -> Stop:
    advice = f"Go on in the same session, or raise `max_{limit}` on the row agent-limits."
    reason = {"seconds": "max-time", "tokens": "max-total-tokens"}.get(limit, f"max-{limit}")
    return Stop(reason, f"The turn stopped at the limit of {amount}. {advice}")


def apply(ctx: Context, config: Config) -> None:
    def cost(*requests: Spent) -> float | None:
        return prices.cost(requests) if (prices := ctx.get(Prices)) else None

    def check(agent: Agent, goes_on: bool) -> Stop | None:
        state = agent.lineage[-1].session.transcript
        if not goes_on:
            return None
        if state.turn_steps >= config.max_steps:
            return _stop("steps", f"{config.max_steps:,} steps")
        if config.max_tokens is not None and state.turn_usage.total_tokens >= config.max_tokens:
            return _stop("tokens", f"{config.max_tokens:,} tokens")
        if (config.max_tokens or config.max_cost) and state.turn_spent and state.turn_spent[-1].usage is None:
            return Stop("no-usage", f"{agent.model} reports no token counts, so the turn's limit cannot be kept.")
        if config.max_cost is not None and ((spent := cost(*state.turn_spent)) is None or spent >= config.max_cost):
            return _stop("cost", f"${config.max_cost:g}")
        return None

    async def need_price(
        agent: Agent, options: GenerateOptions, next: Next[Awaitable[GenerateOptions]]
    ) -> GenerateOptions:
        options = await next()
        if cost(Spent(0, now(), options.provider, options.model, Usage(1, 1))) is None:
            raise AgentError(
                f"`max_cost` is set, but the price of {options.provider}/{options.model} is unknown. "
                "Give it under `models` on the row prices.",
                "UNKNOWN_PRICE",
            )
        return options

    async def time(turn: Turn) -> None:
        with anyio.move_on_after(config.max_seconds):
            await turn.ended.wait()
        turn.cancel(_stop("seconds", f"{config.max_seconds:g} seconds"))

    def admit(agent: Agent, turn: Turn) -> None:
        if agent.parent is not None and (stop := check(agent, True)):
            turn.cancel(stop)

    ctx.on(TURN_STOPPING, check)
    ctx.on(TURN_STARTED, admit)
    if config.max_cost is not None:
        ctx.on(AGENT_REQUEST, need_price, prepend=True)
    if config.max_seconds is not None:
        ctx.on(TURN_STARTED, lambda agent, turn: ctx.spawn(time, turn))
