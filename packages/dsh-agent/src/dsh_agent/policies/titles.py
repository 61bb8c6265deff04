"""Have a model name a session after its first turn. Without this plugin, the title is the first words."""

import logging

import anyio
from cordis import PluginConfig
from dsh_llm import LlmContext, LlmError

from ..agent import Agent
from ..errors import AgentError
from ..hooks import TURN_ENDED
from ..turn import Turn

name = "session-title"
inject = ["llm", "sessions"]

logger = logging.getLogger("dsh.titles")

_MAX_CHARS = 80
_SECONDS = 60
_REQUEST = (
    "Write a title of at most six words for the conversation that begins as below, in its own language. "
    "Reply with the title and nothing else.\n\nUser: {}\n\nAssistant: {}"
)


class Config(PluginConfig):
    model: str | None = None
    """ "provider/model". Unset, it is the session's own."""


def _untitled(agent: Agent) -> bool:
    return "session/title" not in agent.session.transcript.latest


def apply(ctx: LlmContext, config: Config) -> None:
    async def entitle(agent: Agent, turn: Turn) -> None:
        session = agent.session
        provider, model = await ctx.llm.route(config.model or agent.model)
        efforts = (await ctx.llm.resolve_model(provider, model)).efforts
        reply = await ctx.llm.generate(
            f"{provider}/{model}",
            _REQUEST.format(turn.prompt.text[:2000], turn.result.text[:1000]),
            reasoning_effort=efforts[0] if efforts else None,
            purpose="session-title",
            session_id=session.id,
        )
        title = " ".join(reply.text.split()).strip("\"'“”「」《》*#.。 ")
        async with session.writing():
            session.append("request/usage", purpose="session-title", provider=provider, model=model, usage=reply.usage)
            if 0 < len(title) <= _MAX_CHARS and _untitled(agent):
                session.append("session/title", title=title)

    async def attempt(agent: Agent, turn: Turn) -> None:
        try:
            with anyio.move_on_after(_SECONDS):
                await entitle(agent, turn)
        except (LlmError, AgentError) as error:
            logger.info("Session %s keeps its first words as a title: %s", agent.session.id, error)

    def ended(agent: Agent, turn: Turn) -> None:
        first = agent.parent is None and agent.session.transcript.turn == 1
        if first and turn.error is None and turn.stop is None and _untitled(agent) and not ctx.fiber.leaving:
            ctx.spawn(attempt, agent, turn)

    ctx.on(TURN_ENDED, ended)
