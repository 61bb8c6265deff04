"""Let a signal cancel whatever is being awaited, at next to no cost while it is not set."""

from __future__ import annotations

import asyncio
from collections.abc import Awaitable, Callable
from typing import Any, Self, TypeVar

from .errors import LlmError
from .options import Signal

T = TypeVar("T")


class Abort:
    """A cancel scope for each read would cost more than all else that a delta needs.

    So one watcher waits for the signal, and cancels the reader only while it is reading.
    """

    def __init__(self, signal: Signal | None, when_idle: Callable[[], Awaitable[None]] | None = None) -> None:
        self._signal = signal
        self._when_idle = when_idle
        self.fired = False
        self.reader: asyncio.Task[Any] | None = None
        """The task to cancel. Set it around an await, and call `absorb` afterwards if `fired`."""
        self._watcher: asyncio.Task[None] | None = None

    def __enter__(self) -> Self:
        if self._signal is not None:
            self._watcher = asyncio.create_task(self._watch(self._signal))
        return self

    def __exit__(self, *exc_info: object) -> None:
        if self._watcher is not None:
            self._watcher.cancel()
        self._when_idle = None

    def check(self) -> None:
        if self.fired or (self._signal is not None and self._signal.is_set()):
            raise _aborted()

    def absorb(self) -> None:
        """Turn our cancellation of this task into `ABORTED`. One from the caller as well must go on."""
        if (task := asyncio.current_task()) is not None and not task.uncancel():
            raise _aborted() from None

    async def run(self, step: Callable[[], Awaitable[T]]) -> T:
        """Await `step()`, or raise `ABORTED`."""
        self.check()
        self.reader = asyncio.current_task()
        try:
            return await step()
        finally:
            self.reader = None
            if self.fired:
                self.absorb()

    async def fire(self) -> None:
        if not self.fired:
            self.fired = True
            if self.reader is not None:
                self.reader.cancel()
            elif self._when_idle is not None:
                await self._when_idle()

    async def _watch(self, signal: Signal) -> None:
        await signal.wait()
        await self.fire()


def _aborted() -> LlmError:
    return LlmError("The request was aborted.", "ABORTED")
