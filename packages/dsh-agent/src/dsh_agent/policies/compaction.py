"""`ctx.compaction`: keep the history inside the model's context. The log itself loses nothing."""

from __future__ import annotations

from collections.abc import Awaitable
from dataclasses import replace
from typing import TYPE_CHECKING, Annotated

from cordis import Context, Next, PluginConfig, Service
from dsh_llm import ADAPTERS_UPDATED, Failure, GenerateOptions, Llm, LlmError
from pydantic import Field, PositiveInt

from ..hooks import AGENT_REQUEST, REQUEST_ERROR
from ..session.session import Session
from ..session.transcript import Transcript
from ..tokens import context_tokens, header_tokens, message_tokens
from .shrinking import prune, summarise, tail_start

if TYPE_CHECKING:
    from ..agent import Agent

_OVERFLOW = "CONTEXT_WINDOW_EXCEEDED"
_MAX_RECOVERIES = 3
_MAX_SUMMARIES = 4


class Compaction(Service):
    """`ctx.compaction`: keeps each history inside its model's context window."""

    key = "compaction"
    inject = (Llm,)

    class Config(PluginConfig):
        threshold: Annotated[float, Field(gt=0, le=1)] = 0.8
        """The share of the context window at which it starts."""
        keep: Annotated[float, Field(gt=0, lt=0.5)] = 0.16
        """The share of the window that the newest messages keep, word for word."""
        context_window: PositiveInt | None = None
        """Tokens to allow every model, in place of what its adapter says."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._config = config
        self._windows: dict[tuple[str, str], int | None] = {}
        ctx.on(ADAPTERS_UPDATED, self._windows.clear)
        ctx.on(AGENT_REQUEST, self._before_request, prepend=True)
        ctx.on(REQUEST_ERROR, self._recover, prepend=True)

    async def fill(self, transcript: Transcript, model: str | None) -> tuple[int, int | None]:
        """About how many tokens a session's next request has, and the window of `model` if that is known."""
        tokens = context_tokens(transcript)
        try:
            return tokens, await self._window(*await self.ctx[Llm].route(model)) if model else None
        except LlmError:  # Its adapter is gone, which the next request will say.
            return tokens, None

    async def compact(self, agent: Agent) -> bool:
        """Summarise all but the last exchange, once the running turn has ended. Returns whether it got shorter."""
        async with agent.alone():
            state = agent.session.transcript
            if not state.header or not state.messages:
                return False
            provider, model = await self.ctx[Llm].route(agent.model)
            request = replace(state.request(), provider=provider, model=model)
            return await self._shrink(agent.session, request, "asked", goal=0, keep=1)

    async def _window(self, provider: str, model: str) -> int | None:
        if (provider, model) not in self._windows:
            try:
                info = await self.ctx[Llm].resolve_model(provider, model)
            except LlmError:
                return self._config.context_window  # The request itself will fail in the same way, and be retried.
            self._windows[provider, model] = info.context_window
        return self._config.context_window or self._windows[provider, model]

    async def _before_request(
        self, agent: Agent, options: GenerateOptions, next: Next[Awaitable[GenerateOptions]]
    ) -> GenerateOptions:
        options, session, state = await next(), agent.session, agent.session.transcript
        if (window := await self._window(options.provider, options.model)) is None:
            return options
        goal = round(max(window / 2, window - (options.max_tokens or 0)) * self._config.threshold)
        ended = state.latest.get("compaction/end")
        gave_up = ended is not None and ended.data["turn"] == state.turn and ended.data["error"]
        if context_tokens(state) > goal and not gave_up and options.messages is state.messages:
            await self._shrink(session, options, "threshold", goal, round(window * self._config.keep))
            return replace(options, messages=state.messages)
        return options

    async def _recover(self, agent: Agent, failure: Failure, retries: int) -> bool:
        session, state = agent.session, agent.session.transcript
        last = state.latest.get("compaction/start")
        again = last is not None and last.seq > state.latest["step/start"].seq and last.data["cause"] == "overflow"
        tries = last.data["tries"] + 1 if last and again else 1
        if failure.code != _OVERFLOW or tries > _MAX_RECOVERIES:
            return False
        # The estimate or the stated window was wrong, so go by the size that was refused.
        size = message_tokens(state.messages)
        size = min(size, await self._window(state.header["provider"], state.header["model"]) or size)
        return await self._shrink(
            session, state.request(), "overflow", size // 2, round(size * self._config.keep), tries
        )

    async def _shrink(
        self, session: Session, request: GenerateOptions, cause: str, goal: int, keep: int, tries: int = 1
    ) -> bool:
        """Prune old results, then summarise, then prune the newest results, until the context is within `goal`."""
        state, error = session.transcript, None
        before, messages = context_tokens(state), state.messages
        # After a change, only the estimate is left. Scale the goal by how far it was from the provider's count.
        goal = round(goal * min(1, _estimate(session) / before)) if cause == "threshold" else goal
        size = _estimate if cause == "threshold" else _history
        session.append("compaction/start", **session.position, cause=cause, tokens=before, tries=tries)
        try:
            prune(session, tail_start(state.messages, keep))
            try:
                # With room to spare, or the next step would compact again and cost the provider's cache again.
                if size(session) > goal * 0.75:
                    for _ in range(_MAX_SUMMARIES):
                        if not await summarise(self.ctx[Llm], session, request, keep) or size(session) <= goal:
                            break
            except LlmError as failed:
                error = str(failed)
                if cause == "asked":
                    raise
            if cause != "asked" and size(session) > goal:
                prune(session, len(state.messages))
        finally:
            if state.messages is messages or (cause == "threshold" and size(session) > goal):
                error = error or "There is nothing more to leave out."
            session.append("compaction/end", **session.position, tokens=context_tokens(state), error=error)
        return state.messages is not messages


def _history(session: Session) -> int:
    return message_tokens(session.transcript.messages)


def _estimate(session: Session) -> int:
    return header_tokens(session.transcript) + _history(session)
