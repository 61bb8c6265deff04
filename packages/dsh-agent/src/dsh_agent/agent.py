"""An agent: a session, a model, and a scope for its own tools and listeners."""

from __future__ import annotations

from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, Self, TypedDict, TypeVar, overload

import anyio
from cordis import Fiber, State
from cordis.loader import Loader
from dsh_llm import Message
from pydantic import BaseModel

from .errors import AgentError
from .hooks import TURN_ENDED, Stop
from .inbox import Inbox, Letter, Prompt
from .output import OutputRule
from .play import play
from .session.closing import close_turn
from .session.session import Session
from .turn import CANCELLED, RunResult, Turn, TurnStream

if TYPE_CHECKING:
    from .context import AgentContext

Model = TypeVar("Model", bound=BaseModel)

_acting: ContextVar[Sequence[str]] = ContextVar("acting", default=())
"""The sessions whose turns wait for the current task."""


class ModelSettings(TypedDict, total=False):
    """Fields of `GenerateOptions` that an agent sends with each request."""

    temperature: float | None
    max_tokens: int | None
    stop: Sequence[str]
    reasoning_effort: str | None


@dataclass(eq=False, repr=False)
class Agent:
    """Runs one turn at a time; further calls wait theirs. It lasts until `aclose`, or until its harness ends."""

    ctx: AgentContext
    """Tools, prompt sections and listeners added through it are for this agent and its subagents alone."""
    session: Session
    model: str
    """As "provider/model". Like `settings`, it can be changed at any time, for the next request."""
    settings: ModelSettings
    system: str | None
    workspace: str | None
    parent: Agent | None
    """For a subagent, the agent that started it."""
    _link: Fiber
    """Turns run in a plugin that injects what they use, so a provider that leaves ends them in good order first."""

    def __post_init__(self) -> None:
        self.inbox = Inbox(self.session)
        """What waits for the next step. Only an `AgentLoop` needs it."""
        self.turn: Turn | None = None
        """The turn that is running."""
        self._turns: list[Turn] = []
        self._alone = anyio.Lock(fast_acquire=True)

    @property
    def lineage(self) -> list[Agent]:
        """This agent, its parent, and so on up."""
        return [self, *self.parent.lineage] if self.parent else [self]

    @property
    def busy(self) -> bool:
        """Whether a turn runs or waits."""
        return bool(self._turns)

    @overload
    async def run(self, *prompt: Prompt, output: None = None) -> RunResult[None]: ...
    @overload
    async def run(self, *prompt: Prompt, output: type[Model]) -> RunResult[Model]: ...
    async def run(self, *prompt: Prompt, output: type[BaseModel] | None = None) -> RunResult[Any]:
        """One turn. Raises `LlmError` if the model fails, and `TurnStoppedError` at a limit or a cancel."""
        turn = self._new_turn(Letter.of(prompt), output)
        await anext(turn._events(self._start), None)
        return turn.result

    def stream(self, *prompt: Prompt, output: type[BaseModel] | None = None) -> TurnStream:
        """One turn, as log events and live deltas. At its end it raises as `run` does."""
        return TurnStream(self._new_turn(Letter.of(prompt), output, followed=True), self._start)

    def followup(self, *prompt: Prompt) -> Turn:
        """Start a turn in the background, after those that run or wait. It goes on whether or not you await it."""
        return self._start(self._new_turn(Letter.of(prompt)))

    def resume(self) -> Turn:
        """As `followup` with no message: the model goes on from where an interrupted turn left the history."""
        if not self.session.derive_messages():
            raise AgentError("This session has no history to go on from.", "EMPTY_PROMPT")
        return self._start(self._new_turn(Letter(Message.user(), "resume")))

    def steer(self, *prompt: Prompt, source: str | None = None) -> Turn:
        """Have the running turn take this in at its next step, or start a turn if there is none. Returns that turn."""
        letter = Letter.of(prompt, source)
        turn = next((turn for turn in self._turns if turn._abort is not None), None)
        if turn is None:
            return self._start(self._new_turn(letter))
        self.inbox.post(letter)
        return turn

    def inject(self, *prompt: Prompt, source: str = "inject") -> None:
        """Add context to the next step, whenever that comes. It neither starts nor prolongs a turn."""
        self.inbox.post(Letter.of(prompt, source, wakes=False))

    def cancel(self, why: Stop = CANCELLED) -> None:
        """End the running turn, and those that wait. What was said so far is kept."""
        for turn in list(self._turns):
            turn.cancel(why)

    async def idle(self) -> None:
        """Wait until no turn runs or waits."""
        while self._turns:
            await self._turns[0].ended.wait()

    @asynccontextmanager
    async def alone(self) -> AsyncIterator[None]:
        """Have the session as a turn does, with the log in a state from which one could start."""
        async with self._alone, self.session.writing():
            if self.session.transcript.in_turn:  # Its last writer died.
                close_turn(self.session, "interrupted")
            yield

    async def aclose(self) -> None:
        """Cancel, and drop what was registered through `ctx`. The session stays stored."""
        self.cancel()
        # A tool that closes its own agent must be cancelled with its turn, or each would wait for the other.
        with anyio.CancelScope(shield=self.session.id not in _acting.get()):
            await self.ctx.fiber.dispose()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    def _new_turn(self, letter: Letter, output: type[BaseModel] | None = None, *, followed: bool = False) -> Turn:
        return Turn(letter, self.session.id, None if output is None else OutputRule(output), followed=followed)

    def _start(self, turn: Turn) -> Turn:
        if self.ctx.fiber.leaving:
            raise AgentError(f"This agent is closed. Resume it with session={self.session.id!r}.", "AGENT_CLOSED")
        self._turns.append(turn)
        self.inbox.keep(turn._letter, "turn")
        # As the agent's newest effect, the turn ends before the listeners that guard it are removed.
        turn._abort = self.ctx.spawn(self._wait_and_take, turn).dispose
        return turn

    async def _wait_and_take(self, turn: Turn) -> None:
        try:
            while self._turns[0] is not turn:
                await self._turns[0].ended.wait()
            await self._wait_for_services()
            done = anyio.Event()
            task = self._link.ctx.spawn(self._take, turn, done)
            try:
                await done.wait()
            finally:
                with anyio.CancelScope(shield=True):
                    await task.dispose()
        except Exception as error:
            turn.error = error
        except BaseException:
            if turn._abort is not None:
                turn.stop = CANCELLED  # By a shutdown, so its message stays queued for whoever resumes.
            else:
                await self.inbox.drop(turn._letter)
            raise
        finally:
            self._turns.remove(turn)
            if not self._turns:
                self.inbox.quieten()
            turn._end()
            self.ctx.emit(TURN_ENDED, self, turn)

    async def _wait_for_services(self) -> None:
        link = self._link
        if link.state is not State.ACTIVE and (loader := self.ctx.get(Loader)) is not None:
            await loader.reloaded()
        await anyio.lowlevel.checkpoint_if_cancelled()
        if link.state is not State.ACTIVE:
            raise AgentError(f"This agent cannot run: {link.error or f'it waits for {link.missing}'}.", "NO_SERVICE")

    async def _take(self, turn: Turn, done: anyio.Event) -> None:
        _acting.set([agent.session.id for agent in self.lineage])
        try:
            async with self.alone():
                if turn.stop is not None:  # Cancelled while the session was being claimed.
                    return
                self.turn = turn
                try:
                    await play(self, turn, self._link.ctx, [waiting._letter for waiting in self._turns])
                finally:
                    self.turn = None
        except Exception as error:
            turn.error = error
        except BaseException:
            if turn._abort is not None:
                turn.stop = CANCELLED
            raise
        finally:
            done.set()
