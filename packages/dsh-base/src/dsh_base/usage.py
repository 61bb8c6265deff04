"""What a session has used, as numbers and in words."""

from dataclasses import dataclass

import anyio
from dsh_agent import Agent, Compaction, Prices
from dsh_llm import Usage


@dataclass(frozen=True, slots=True)
class Spending:
    usage: Usage
    requests: int
    cost: float | None
    """US dollars; `None` if a price or a token count is unknown."""
    context: int | None
    """About how many tokens the next request has."""
    window: int | None

    def __str__(self) -> str:
        lines = [f"Tokens   {describe_usage(self.usage)}; {self.requests:,} request{'s' * (self.requests != 1)}"]
        unknown = "unknown: a price or a token count is missing. The row `prices` takes your own prices."
        lines.append(f"Cost     {unknown if self.cost is None else describe_cost(self.cost)}")
        if self.context is not None:
            share = f" of {self.window:,} ({self.context / self.window:.0%})" if self.window else ""
            lines.append(f"Context  about {self.context:,}{share}")
        return "\n".join(lines)


async def spending(agent: Agent) -> Spending:
    state, prices, compaction = agent.session.transcript, agent.ctx.get(Prices), agent.ctx.get(Compaction)
    usage, spent = state.usage, tuple(state.spent)
    # In a thread, because the first look at the public price list takes half a second.
    cost = await anyio.to_thread.run_sync(prices.cost, spent) if prices else None
    context, window = await compaction.fill(agent) if compaction else (None, None)
    return Spending(usage, len(spent), cost, context, window)


def describe_usage(usage: Usage) -> str:
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    return f"{usage.total_tokens - usage.output_tokens:,} in{cached}, {usage.output_tokens:,} out"


def describe_cost(dollars: float) -> str:
    if 0 < dollars < 0.0001:
        return "under $0.0001"
    return f"${dollars:.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"
