"""One turn in flight: its outcome, and following it as it happens."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, Generic, Self, TypeAlias, TypeVar

import anyio
from dsh_llm import Delta, Message, Usage

from .errors import AgentError
from .hooks import Stop
from .inbox import Letter
from .session.event import Event

if TYPE_CHECKING:
    from .output import OutputRule

AgentEvent: TypeAlias = Event | Delta
"""An entry of the log, such as "tool/call", or a live piece of the reply, such as "text-delta"."""

Output_co = TypeVar("Output_co", covariant=True)

CANCELLED = Stop("aborted", "The turn was cancelled.")


@dataclass(frozen=True, slots=True)
class RunResult(Generic[Output_co]):
    """What a turn came to."""

    text: str
    """The text of the turn's last assistant message."""
    usage: Usage
    """Summed over the turn's requests, with those that failed, compacted, or were a subagent's."""
    session_id: str
    steps: int
    output: Output_co = None  # type: ignore[assignment]
    """The validated answer, if `output=` was given."""
    _price: Callable[[], float | None] = field(default=lambda: None, repr=False, compare=False)

    @property
    def cost(self) -> float | None:
        """US dollars, or `None` if a price or a token count is unknown. Prices are loaded on first use."""
        return self._price()


class TurnStoppedError(AgentError):
    """A limit or a cancel ended the turn before the model did. `result` has what there is."""

    def __init__(self, stop: Stop, result: RunResult[Any]) -> None:
        super().__init__(stop.message, "TURN_STOPPED")
        self.reason = stop.reason
        self.result = result


class Turn:
    """A turn that waits, runs or has ended. Await it for its result; a failure is raised as by `agent.run`."""

    def __init__(self, letter: Letter, session_id: str, rule: OutputRule | None, *, followed: bool) -> None:
        self._letter = letter
        self._rule = rule
        self._followed = followed
        self.result: RunResult[Any] = RunResult("", Usage(), session_id, 0)
        self.stop: Stop | None = None
        """Why it was cut off, if it was."""
        self.error: Exception | None = None
        """Why it failed, if it did."""
        self.ended = anyio.Event()
        """Set once it is over, however it went."""
        self._abort: Callable[[], object] | None = None
        """Set for as long as it can still be steered or cancelled."""
        self._queue: deque[AgentEvent] = deque()
        self._news = anyio.Event()

    @property
    def prompt(self) -> Message:
        """The message that it answers; empty for a `resume`."""
        return self._letter.message

    def cancel(self, why: Stop = CANCELLED) -> None:
        """End this turn alone, even in mid-step. What was said so far is kept."""
        if self._abort is not None:
            abort, self._abort, self.stop = self._abort, None, why
            abort()

    def __await__(self) -> Generator[Any, None, RunResult[Any]]:
        yield from self.ended.wait().__await__()
        if self.error is not None:
            raise self.error
        if self.stop is not None:
            raise TurnStoppedError(self.stop, self.result)
        return self.result

    def _publish(self, event: AgentEvent) -> None:
        self._queue.append(event)
        if len(self._queue) == 1:
            self._news.set()

    def _end(self) -> None:
        self._abort = None
        self.ended.set()
        self._news.set()

    async def _events(self, start: Callable[[Turn], object]) -> AsyncGenerator[AgentEvent, None]:
        """Start, yield until the turn ends, then raise if it did not complete. Leaving early cancels it."""
        start(self)
        try:
            while self._queue or not self.ended.is_set():
                while self._queue:
                    yield self._queue.popleft()
                if not self.ended.is_set():
                    self._news = anyio.Event()
                    await self._news.wait()
        finally:
            if not self.ended.is_set():
                self.cancel()
                with anyio.CancelScope(shield=True):
                    await self.ended.wait()
        await self


class TurnStream:
    """What `agent.stream` returns. With `async with`, leaving early cancels the turn at once."""

    def __init__(self, turn: Turn, start: Callable[[Turn], object]) -> None:
        self._turn = turn
        self._events = turn._events(start)

    @property
    def result(self) -> RunResult[Any]:
        """The outcome, once the stream has ended."""
        return self._turn.result

    def __aiter__(self) -> AsyncGenerator[AgentEvent, None]:
        return self._events

    def __anext__(self) -> Awaitable[AgentEvent]:
        return self._events.__anext__()

    async def ready(self) -> list[AgentEvent]:
        """Wait for the next event, and take with it all that have already arrived. Empty at the end."""
        first = await anext(self._events, None)
        events, queue = [first], self._turn._queue
        while queue:
            events.append(queue.popleft())
        return [event for event in events if event is not None]

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Cancel the turn, if it still runs."""
        await self._events.aclose()
