"""What all the fibers of one tree share."""

from __future__ import annotations

import itertools
from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup

from .registry import Registry

if TYPE_CHECKING:
    from .fiber import Fiber


class Kernel:
    def __init__(self, tasks: TaskGroup) -> None:
        self.registry = Registry()
        self.ranks = itertools.count(1)
        self.busy: set[Fiber] = set()
        self._tasks = tasks
        self._quiet: anyio.Event | None = None

    def start(self, function: Callable[..., Awaitable[object]], *args: object) -> None:
        """Run a task that outside cancellation cannot reach: only an orderly unload ends it."""

        async def shielded() -> None:
            with anyio.CancelScope(shield=True):
                await function(*args)

        self._tasks.start_soon(shielded)

    def rest(self, fiber: Fiber) -> None:
        self.busy.discard(fiber)
        if not self.busy and self._quiet is not None:
            self._quiet.set()
            self._quiet = None

    async def settled(self) -> None:
        while self.busy:
            self._quiet = self._quiet or anyio.Event()
            await self._quiet.wait()
