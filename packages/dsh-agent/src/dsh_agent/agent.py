"""An agent: a session, a model, and a scope for its own tools and listeners."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Self, TypeAlias, TypedDict

import anyio
from cordis import Effect, Fiber, State, explain
from cordis.loader import Loader
from dsh_llm import ImageBlock, LlmError, Message, TextBlock, Usage, well_formed

from .errors import AgentError
from .hooks import AgentLoop
from .session.closing import close_turn
from .session.session import SESSION_DELTA, SESSION_EVENT, Session
from .turn import AgentEvent, RunResult, Turn, TurnStream

if TYPE_CHECKING:
    from .context import AgentContext

Prompt: TypeAlias = str | ImageBlock | TextBlock


class ModelSettings(TypedDict, total=False):
    """Fields of `GenerateOptions` that an agent sends with each request."""

    temperature: float | None
    max_tokens: int | None
    stop: Sequence[str]
    reasoning_effort: str | None


class Agent:
    """Runs one turn at a time; further calls wait theirs. It lasts until `aclose`, or until its harness ends."""

    def __init__(
        self,
        ctx: AgentContext,
        link: Fiber,
        session: Session,
        model: str,
        workspace: str | None,
        settings: ModelSettings,
    ) -> None:
        self.ctx = ctx
        """Tools, prompt sections and listeners added through it are this agent's alone."""
        self.session = session
        self.model = model
        """ "provider/model". Like `settings`, it can be changed at any time, for the next request."""
        self.workspace = workspace
        self.settings = settings
        # Turns run in a plugin that injects what they use, so a provider that leaves ends them in good order first.
        self._link = link
        self._one_turn = anyio.Lock(fast_acquire=True)
        self._turns: dict[Turn, Effect] = {}

    async def run(self, *prompt: Prompt) -> RunResult:
        """One turn. Raises `LlmError` if the model fails, and `TurnStoppedError` at a limit or a cancel."""
        stream = self._open(prompt, followed=False)
        await anext(stream, None)
        return stream.result

    def stream(self, *prompt: Prompt) -> TurnStream:
        """One turn, as log events and live deltas. At its end it raises as `run` does."""
        return self._open(prompt, followed=True)

    def cancel(self) -> None:
        """End the running turn, and those that wait. What was said so far is kept."""
        for task in list(self._turns.values()):
            task.dispose()

    async def aclose(self) -> None:
        """Cancel, and drop what was registered through `ctx`. The session stays stored."""
        self.cancel()
        with anyio.CancelScope(shield=True):
            await self.ctx.fiber.dispose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def _open(self, prompt: Sequence[Prompt], *, followed: bool) -> TurnStream:
        message = Message.user(*prompt)
        if not any(block.type != "text" or block.text.strip() for block in message.content):
            raise AgentError("The prompt is empty.", "EMPTY_PROMPT")

        async def start(turn: Turn) -> Effect:
            link = self._link
            if link.state is not State.ACTIVE and (loader := self.ctx.get(Loader)) is not None:
                await loader.reloaded()
            if link.leaving:
                raise AgentError(f"This agent is closed. Resume it with session={self.session.id!r}.", "AGENT_CLOSED")
            if link.state is not State.ACTIVE:
                raise AgentError(
                    f"This agent cannot run: {link.error or f'it waits for {link.missing}'}.", "NO_SERVICE"
                )
            task = link.ctx.spawn(self._take, turn, message)
            # As the agent's newest effect, the turn ends before the listeners that guard it are removed.
            self._turns[turn] = self.ctx.defer(task.dispose)
            return task

        return TurnStream(Turn(RunResult("", Usage(), self.session.id, 0), followed=followed), start)

    async def _take(self, turn: Turn, message: Message) -> None:
        try:
            async with self._one_turn, self.session.writing():
                if self.session.transcript.in_turn:  # Its last writer died.
                    close_turn(self.session, "interrupted")
                with self._forwarding(turn):
                    await self._play(turn, message)
        except Exception as error:
            turn.error = error
        finally:
            self._turns.pop(turn).release()
            turn.end()

    async def _play(self, turn: Turn, message: Message) -> None:
        session, state = self.session, self.session.transcript
        session.append("turn/start", turn=state.turn + 1)
        try:
            session.append_message("user/message", message)
            turn.stop = await self._link.ctx[AgentLoop].run_turn(self)
        except Exception as error:
            turn.error = error
        finally:
            if isinstance(turn.error, LlmError | AgentError):
                close_turn(session, "error", code=turn.error.code, message=well_formed(str(turn.error)))
            elif turn.error is not None:
                close_turn(session, "error", code="UNKNOWN", message=well_formed(explain(turn.error)))
            elif turn.stop is not None:
                close_turn(session, turn.stop.reason, message=turn.stop.message)
            else:
                close_turn(session, "completed")
            turn.result = RunResult(state.answer, state.turn_usage, session.id, state.step)

    @contextmanager
    def _forwarding(self, turn: Turn) -> Iterator[None]:
        def forward(session: Session, event: AgentEvent) -> None:
            if session is self.session:
                turn.publish(event)

        listening = [self.ctx.on(SESSION_EVENT, forward), self.ctx.on(SESSION_DELTA, forward)] if turn.followed else []
        try:
            yield
        finally:
            for effect in listening:
                effect.dispose()
