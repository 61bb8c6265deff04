"""The default loop. A step is one model request, and the tools that it calls."""

from collections import Counter
from contextlib import closing

import anyio
from dsh_llm import Assembler, FinishKind, GenerateOptions, Llm, LlmError, Message

from .agent import Agent
from .hooks import AGENT_REQUEST, REQUEST_ERROR, TURN_STOPPING, AgentLoop, Stop
from .prompt import SystemPrompt
from .session.checkpoints import Checkpoints
from .tools.calls import run_calls
from .tools.service import Tools

_CUT_SHORT = Stop("max-tokens", "The answer was cut short by the model's output limit (`max_tokens`).")


class DefaultLoop(AgentLoop):
    async def run_turn(self, agent: Agent) -> Stop | None:
        session = agent.session
        while True:
            agent.inbox.deliver()
            session.append("step/start", turn=session.transcript.turn, step=session.transcript.step + 1)
            message, finish = await _ask(agent)
            await run_calls(agent, message.tool_calls)
            session.append("step/end", **session.position)
            goes_on = finish == "tool-calls" or agent.inbox.wakes
            stop = await agent.ctx.serial(TURN_STOPPING, agent, goes_on)
            if stop is None and not goes_on and (goes_on := agent.inbox.wakes):
                stop = await agent.ctx.serial(TURN_STOPPING, agent, True)  # A listener steered; limits still apply.
            if stop is not None or not goes_on:
                return stop or (_CUT_SHORT if finish == "max-tokens" else None)


async def _ask(agent: Agent) -> tuple[Message, FinishKind]:
    session, retries = agent.session, Counter[tuple[str, str]]()
    while True:
        options = await agent.ctx.waterfall(AGENT_REQUEST, _unchanged, agent, await _request(agent))
        session.append_header(options)
        await session.flush()
        await anyio.lowlevel.checkpoint_if_cancelled()
        session._asking = True
        reply = await _stream(agent, options)
        session._asking = False
        if reply.reason is None:
            raise LlmError("A listener of llm/stream dropped the finish chunk.", "INVALID_STREAM")
        if (failure := reply.reason.failure) is None:
            message = reply.message(options.provider, options.model)
            session.append_message("assistant/message", message, usage=reply.usage, finish=reply.reason.kind)
            return message, reply.reason.kind
        session.seal()
        session.append("request/error", **session.position, failure=failure, usage=reply.usage)
        if not await agent.ctx.serial(REQUEST_ERROR, agent, failure, retries[options.provider, options.model]):
            raise LlmError.of(failure)
        retries[options.provider, options.model] += 1


async def _request(agent: Agent) -> GenerateOptions:
    provider, model = await agent.ctx[Llm].route(agent.model)
    return GenerateOptions(
        provider=provider,
        model=model,
        messages=agent.session.derive_messages(),
        system=agent.ctx[SystemPrompt].assemble(agent),
        tools=agent.ctx[Tools].schemas(agent),
        session_id=agent.session.id,
        **agent.settings,
    )


async def _unchanged(agent: Agent, options: GenerateOptions) -> GenerateOptions:
    return options


async def _stream(agent: Agent, options: GenerateOptions) -> Assembler:
    reply, session = Assembler(), agent.session
    with closing(Checkpoints(session)):
        async with agent.ctx[Llm].stream(options) as chunks:
            async for chunk in chunks:
                reply.push(chunk)
                if chunk.type == "text-delta" or chunk.type == "reasoning-delta" or chunk.type == "tool-call-delta":
                    session.add_delta(chunk)
    return reply
