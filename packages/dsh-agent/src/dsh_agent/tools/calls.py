"""Run the calls of one step: safe ones side by side, and all logged in the model's order."""

from __future__ import annotations

from collections import deque
from collections.abc import Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import anyio
from dsh_llm import Message, ToolCallBlock
from pydantic_core import PydanticSerializationError

from ..errors import AgentError
from ..session.closing import answer_interrupted
from ..session.session import Session
from .service import Tools
from .tool import ToolCall, ToolResult

if TYPE_CHECKING:
    from ..agent import Agent

MAX_PARALLEL = 10


async def run_calls(agent: Agent, calls: Sequence[ToolCallBlock]) -> None:
    safe = agent.ctx[Tools].parallel(agent) if len(calls) > 1 else set()
    for together, run in groupby(calls, lambda call: call.name in safe):
        if together:
            await _run_together(agent, list(run))
        else:
            for call in run:
                _log(agent.session, call, await _run(agent, call))


async def _run(agent: Agent, call: ToolCallBlock) -> ToolResult:
    session = agent.session
    await anyio.lowlevel.checkpoint_if_cancelled()
    session.append("tool/call", **session.position, call_id=call.id, name=call.name, arguments=call.arguments)
    await session.flush()
    await anyio.lowlevel.checkpoint_if_cancelled()
    return await agent.ctx[Tools].execute(ToolCall(agent, call.id, call.name, call.arguments))


async def _run_together(agent: Agent, calls: Sequence[ToolCallBlock]) -> None:
    session, waiting, unlogged = agent.session, deque(calls), deque(calls)
    results: dict[str, ToolResult] = {}

    async def work() -> None:
        while waiting:
            call = waiting.popleft()
            results[call.id] = await _run(agent, call)
            while unlogged and unlogged[0].id in results:
                _log(session, unlogged[0], results.pop(unlogged.popleft().id))

    try:
        async with anyio.create_task_group() as tasks:
            for _ in calls[:MAX_PARALLEL]:
                tasks.start_soon(work)
    except ExceptionGroup as group:
        raise group.exceptions[0] from None  # The store failed, for all of them alike.
    finally:
        for call in unlogged:  # A cancel must not lose a result that only waited for an earlier one.
            if call.id in results:
                _log(session, call, results[call.id])
            else:
                answer_interrupted(session, call)


def _log(session: Session, call: ToolCallBlock, result: ToolResult) -> None:
    message = Message.tool_result(call.id, *result.content, is_error=result.error is not None)
    facts = {"call_id": call.id, "name": call.name, "error": result.error}
    try:
        session.append_message("tool/result", message, **facts, **({"meta": result.meta} if result.meta else {}))
    except (PydanticSerializationError, ValueError) as error:
        session.append_message("tool/result", message, **facts)
        raise AgentError(f"The `meta` of the tool {call.name!r} is not JSON: {error}", "INVALID_TOOL_OUTPUT") from None
