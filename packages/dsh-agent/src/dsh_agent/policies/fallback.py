"""When a model keeps failing, finish the turn on another. The next turn tries the agent's own again."""

from collections.abc import Awaitable
from dataclasses import replace

from cordis import Next, PluginConfig
from dsh_llm import TRANSIENT, Failure, GenerateOptions, LlmContext

from ..agent import Agent
from ..hooks import AGENT_REQUEST, REQUEST_ERROR

name = "llm-fallback"
inject = ["llm"]


class Config(PluginConfig):
    models: tuple[str, ...] = ()
    """ "provider/model" of each stand-in, in order. They are sent the whole conversation."""
    codes: tuple[str, ...] = (*sorted(TRANSIENT), "CONTEXT_WINDOW_EXCEEDED", "QUOTA")
    """The failures that lead to the next model, once retries and compaction have given up."""


def _failed(agent: Agent) -> tuple[list[str], str | None]:
    """The models that have failed in this turn, and the one that stands in."""
    state = agent.session.transcript
    last = state.latest.get("llm/fallback")
    return (last.data["failed"], last.data["model"]) if last and last.data["turn"] == state.turn else ([], None)


def apply(ctx: LlmContext, config: Config) -> None:
    async def fall_back(agent: Agent, failure: Failure, retries: int) -> bool:
        if failure.code not in config.codes:
            return False
        session, header = agent.session, agent.session.transcript.header
        failed = [*_failed(agent)[0], f"{header['provider']}/{header['model']}"]
        for listed in config.models:
            if (model := "/".join(await ctx.llm.route(listed))) not in failed:
                session.append("llm/fallback", **session.position, failed=failed, model=model, failure=failure)
                return True
        return False

    async def redirect(
        agent: Agent, options: GenerateOptions, next: Next[Awaitable[GenerateOptions]]
    ) -> GenerateOptions:
        if (stand_in := _failed(agent)[1]) is not None:
            provider, model = await ctx.llm.route(stand_in)
            efforts = (await ctx.llm.resolve_model(provider, model)).efforts
            effort = options.reasoning_effort if options.reasoning_effort in efforts else None
            options = replace(options, provider=provider, model=model, reasoning_effort=effort)
        return await next(agent, options)

    if config.models:
        ctx.on(REQUEST_ERROR, fall_back)
        ctx.on(AGENT_REQUEST, redirect)
