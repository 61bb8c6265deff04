"""What a session has used, as numbers and in words."""

from dataclasses import dataclass

import anyio
from cordis import Context
from dsh_agent import Compaction, Prices, Transcript
from dsh_llm import Usage

_SMALLEST = 0.0001


@dataclass(frozen=True, slots=True)
class Spending:
    """A session's tokens and cost, and how full its context is. `str` gives it in words."""

    usage: Usage
    requests: int
    cost: float | None
    """US dollars; `None` if a price or a token count is unknown."""
    at_least: float
    """US dollars for the requests whose cost is known."""
    context: int | None
    """About how many tokens the next request has."""
    window: int | None
    """How many the model takes, if that is known."""

    def __str__(self) -> str:
        lines = [f"Tokens   {describe_usage(self.usage)}; {self.requests:,} request{'s' * (self.requests != 1)}"]
        why = ": a price or a token count is missing. The row `prices` takes your own prices."
        lines.append(f"Cost     {describe_cost(self.cost, self.at_least)}{why if self.cost is None else ''}")
        if self.context is not None:
            share = f" of {self.window:,} ({self.context / self.window:.0%})" if self.window else ""
            lines.append(f"Context  about {self.context:,}{share}")
        return "\n".join(lines)


async def spending(ctx: Context, transcript: Transcript, model: str | None) -> Spending:
    """Add a session up. `model` is the one that it would go on with, whose window is looked up."""
    prices, compaction = ctx.get(Prices), ctx.get(Compaction)
    usage, spent = transcript.usage, tuple(transcript.spent)
    cost, at_least = None, 0.0
    if prices:  # In a thread, because the first look at the public price list takes half a second.
        cost, at_least = await anyio.to_thread.run_sync(lambda: (prices.cost(spent), prices.at_least(spent)))
    context, window = await compaction.fill(transcript, model) if compaction else (None, None)
    return Spending(usage, len(spent), cost, at_least, context, window)


def describe_usage(usage: Usage) -> str:
    """Tokens in words, such as "3,000 in (2,000 cached), 500 out"."""
    cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
    return f"{usage.total_tokens - usage.output_tokens:,} in{cached}, {usage.output_tokens:,} out"


def describe_cost(dollars: float | None, at_least: float = 0) -> str:
    """A cost in words. One that is `None` is "at least" its known part, or else "unknown"."""
    if dollars is None:
        return f"at least {describe_cost(at_least)}" if at_least >= _SMALLEST else "unknown"
    if 0 < dollars < _SMALLEST:
        return f"under ${_SMALLEST}"
    return f"${dollars:.4f}" if 0 < dollars < 1 else f"${dollars:,.2f}"
