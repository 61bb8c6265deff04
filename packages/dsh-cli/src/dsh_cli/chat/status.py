"""The status line: the model, the sandbox mode, how full the context is, and the cost."""

import anyio
from dsh_agent import Agent
from dsh_base import Spending, describe_cost, sandbox_of, spending


class Status:
    def __init__(self) -> None:
        self._stale = anyio.Event()
        self._agent: Agent | None = None
        self._spent: Spending | None = None

    def update(self, agent: Agent) -> None:
        self._agent, self._spent = agent, self._spent if agent is self._agent else None
        self._stale.set()

    async def recount(self) -> None:
        """Wait for an `update`, then count. That may need a request or the price list, so no frame waits for it."""
        await self._stale.wait()
        self._stale = anyio.Event()
        if (agent := self._agent) is not None and agent.session.transcript.turn:
            self._spent = await spending(agent.ctx, agent.session.transcript, agent.model)

    def __call__(self) -> str:
        if (agent := self._agent) is None:
            return "No model yet · /key · /model · /help"
        parts = [agent.model, agent.settings.get("reasoning_effort"), sandbox_of(agent)]
        if (spent := self._spent) is None:
            parts.append("/help")
        elif spent.context and spent.window:
            parts.append(f"context {spent.context / spent.window:.0%}")
        elif spent.usage.total_tokens:
            parts.append(f"{spent.usage.total_tokens:,} tokens")
        if spent and spent.at_least and (cost := describe_cost(spent.cost, spent.at_least)) != "unknown":
            parts.append(cost)
        return " · ".join(filter(None, parts))
