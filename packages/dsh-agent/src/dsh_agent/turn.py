"""One turn in flight: its outcome, and following it as it happens."""

from __future__ import annotations

from collections import deque
from collections.abc import AsyncGenerator, Awaitable, Callable
from dataclasses import dataclass
from typing import Self, TypeAlias

import anyio
from cordis import Effect
from dsh_llm import Delta, Usage

from .errors import AgentError
from .hooks import Stop
from .session.event import Event

AgentEvent: TypeAlias = Event | Delta
"""An entry of the log, such as "tool/call", or a live piece of the reply, such as "text-delta"."""

CANCELLED = Stop("aborted", "The turn was cancelled.")


@dataclass(frozen=True, slots=True)
class RunResult:
    text: str
    """The text of the turn's last assistant message."""
    usage: Usage
    """Summed over the turn's requests, failed ones included."""
    session_id: str
    steps: int


class TurnStoppedError(AgentError):
    """A limit or a cancel ended the turn before the model did. `result` has what there is."""

    def __init__(self, stop: Stop, result: RunResult) -> None:
        super().__init__(stop.message, "TURN_STOPPED")
        self.reason = stop.reason
        self.result = result


class Turn:
    """Passes events and the outcome from the agent's task to the caller's."""

    def __init__(self, unstarted: RunResult, *, followed: bool) -> None:
        self.followed = followed
        self.result = unstarted
        self.stop: Stop | None = CANCELLED
        self.error: Exception | None = None
        self._queue: deque[AgentEvent] = deque()
        self._news = anyio.Event()
        self._ended = False

    def publish(self, event: AgentEvent) -> None:
        self._queue.append(event)
        if len(self._queue) == 1:
            self._news.set()

    def end(self) -> None:
        self._ended = True
        self._news.set()

    async def events(self, start: Callable[[Turn], Awaitable[Effect]]) -> AsyncGenerator[AgentEvent, None]:
        """Start, yield until the turn ends, then raise if it did not complete. Leaving early cancels it."""
        task = await start(self)
        try:
            while self._queue or not self._ended:
                while self._queue:
                    yield self._queue.popleft()
                if not self._ended:
                    self._news = anyio.Event()
                    await self._news.wait()
        finally:
            with anyio.CancelScope(shield=True):
                await task.dispose()
        if self.error is not None:
            raise self.error
        if self.stop is not None:
            raise TurnStoppedError(self.stop, self.result)


class TurnStream:
    """What `agent.stream` returns. With `async with`, leaving early cancels the turn at once."""

    def __init__(self, turn: Turn, start: Callable[[Turn], Awaitable[Effect]]) -> None:
        self._turn = turn
        self._events = turn.events(start)

    @property
    def result(self) -> RunResult:
        """The outcome, once the stream has ended."""
        return self._turn.result

    def __aiter__(self) -> AsyncGenerator[AgentEvent, None]:
        return self._events

    def __anext__(self) -> Awaitable[AgentEvent]:
        return self._events.__anext__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        await self._events.aclose()
