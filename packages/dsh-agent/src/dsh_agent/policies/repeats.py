"""Remind a model that keeps making the same call. Nothing is blocked: polling can be right."""

from collections.abc import Awaitable
from weakref import WeakKeyDictionary

from cordis import Context, Next, PluginConfig
from pydantic import PositiveInt
from pydantic_core import from_json

from ..agent import Agent
from ..tools.service import TOOL_EXECUTE
from ..tools.tool import ToolCall, ToolResult

name = "tool-repeats"


class Config(PluginConfig):
    remind_at: tuple[PositiveInt, ...] = (3, 5, 8)
    """How many identical calls in a row draw a reminder."""


def _arguments(call: ToolCall) -> object:
    try:
        return from_json(call.arguments)
    except ValueError:
        return call.arguments


def apply(ctx: Context, config: Config) -> None:
    runs: WeakKeyDictionary[Agent, tuple[object, int]] = WeakKeyDictionary()

    def count(call: ToolCall, next: Next[Awaitable[ToolResult]]) -> Awaitable[ToolResult]:
        agent = call.agent
        this = agent.session.transcript.prompts, call.name, _arguments(call)  # A person's message resets the count.
        last, times = runs.get(agent, (None, 0))
        _, times = runs[agent] = this, times + 1 if this == last else 1
        if times in config.remind_at:
            agent.inject(
                f"You have called {call.name} {times} times in a row with the same arguments. Unless you are waiting "
                "for something to change, use the result that you have, try another way, or say what blocks you.",
                source=name,
            )
        return next()

    ctx.on(TOOL_EXECUTE, count, prepend=True)
