"""`ctx.tools`: which tools an agent has, and running one."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from cordis import Context, Effect, Service, Waterfall, explain, suggest
from dsh_llm import ToolSchema

from ..errors import ToolError
from ..scoped import ScopedTable
from .function import function_tool
from .tool import Tool, ToolCall, ToolResult

if TYPE_CHECKING:
    from ..agent import Agent

logger = logging.getLogger("dsh.tools")

TOOL_EXECUTE: Waterfall[ToolCall, Awaitable[ToolResult]] = Waterfall("tools/execute")
"""Middleware around each call. A tool's failure reaches it as a result. Raise `ToolError` to refuse one."""


class Tools(Service):
    """`ctx.tools`: which tools each agent has, and running one."""

    key = "tools"

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._tools: ScopedTable[Tool] = ScopedTable("tool")

    def register(
        self, tool: Tool | Callable[..., object], *, when: Callable[[Agent], bool] | None = None, parallel: bool = False
    ) -> Effect:
        """Offer a tool until the calling plugin unloads: to one agent through its `ctx`, else to all."""
        tool = tool if isinstance(tool, Tool) else function_tool(tool)
        tool = replace(tool, when=when or tool.when, parallel=parallel or tool.parallel)
        return self._tools.add(self.caller, tool.schema.name, tool)

    def schemas(self, agent: Agent) -> list[ToolSchema]:
        """The agent's tools, by name."""
        return [tool.schema for tool in self._of(agent).values()]

    def has(self, agent: Agent, name: str) -> bool:
        """Whether the agent has a tool of this name now."""
        tool = self._tools.seen_from(agent.ctx).get(name)
        return tool is not None and (tool.when is None or tool.when(agent))

    def parallel(self, agent: Agent) -> set[str]:
        """The names of the agent's tools that may run side by side."""
        return {name for name, tool in self._of(agent).items() if tool.parallel}

    async def execute(self, call: ToolCall) -> ToolResult:
        """Run a call. Every failure becomes a result that the model can read and correct."""
        return await _settle(call, lambda: call.agent.ctx.waterfall(TOOL_EXECUTE, self._run, call))

    def _run(self, call: ToolCall) -> Awaitable[ToolResult]:
        return _settle(call, lambda: self._find(call).run(call))

    def _find(self, call: ToolCall) -> Tool:
        tools = self._of(call.agent)
        if call.name not in tools:
            raise ToolError(f"There is no tool {call.name!r}.{suggest(call.name, tools)}", "UNKNOWN_TOOL")
        return tools[call.name]

    def _of(self, agent: Agent) -> dict[str, Tool]:
        seen = self._tools.seen_from(agent.ctx)
        return {name: tool for name, tool in seen.items() if tool.when is None or tool.when(agent)}


async def _settle(call: ToolCall, work: Callable[[], Awaitable[object]]) -> ToolResult:
    try:
        return ToolResult.of(await work())
    except ToolError as error:
        return ToolResult.failed(str(error), error.code)
    except asyncio.CancelledError:
        if (task := asyncio.current_task()) is None or task.cancelling():
            raise
        return ToolResult.failed("Something that the tool waited for was cancelled.", "TOOL_ERROR")
    except (Exception, SystemExit) as error:
        logger.debug("The tool %r raised", call.name, exc_info=error)
        return ToolResult.failed(explain(error), "TOOL_ERROR")
