"""When a provider answers 429, slow all tasks on that route, as TCP does: halve what is in flight, then creep back."""

import asyncio
import logging
import math
from collections import deque
from collections.abc import AsyncIterator, Callable
from dataclasses import replace

from cordis import Next
from dsh_llm import Failure, Finish, GenerateOptions, RetryPolicy, StreamChunk

logger = logging.getLogger("dsh.tasks")

_PATIENCE = 4
"""A request may be refused this many times the policy's `max_retries`. By default that outlasts a minute's limit."""
_GROWTH = 0.1


class _Route:
    def __init__(self) -> None:
        self.cuts = 0
        self.stalls = 0
        """Cuts since the last request that got through."""
        self._window = math.inf
        self._flying = 0
        self._waiting: deque[asyncio.Future[None]] = deque()
        self._pause: asyncio.TimerHandle | None = None

    async def enter(self, *, first: bool) -> None:
        if self._pause is None and not self._waiting and self._flying + 1 <= self._window:
            self._flying += 1
            return
        place = asyncio.get_running_loop().create_future()
        (self._waiting.appendleft if first else self._waiting.append)(place)
        self._admit()
        try:
            await place
        except BaseException:
            if not place.cancel() and not place.cancelled():  # It had just been let in.
                self.leave()
            raise

    def leave(self) -> None:
        self._flying -= 1
        self._admit()

    def passed(self) -> None:
        self.stalls = 0
        if self._flying * 2 >= self._window:  # A window that is not used says nothing of what the route can take.
            self._window += max(1 / self._window, _GROWTH)

    def cut(self) -> None:
        self.cuts += 1
        self.stalls += 1
        self._window = max(1, min(self._window, self._flying) / 2)

    def pause(self, seconds: float) -> None:
        loop = asyncio.get_running_loop()
        if self._pause is None or self._pause.when() < loop.time() + seconds:
            if self._pause is not None:
                self._pause.cancel()
            self._pause = loop.call_later(seconds, self._resume)

    def _resume(self) -> None:
        self._pause = None
        self._admit()

    def _admit(self) -> None:
        while self._pause is None and self._waiting and self._flying + 1 <= self._window:
            if not (place := self._waiting.popleft()).done():
                self._flying += 1
                place.set_result(None)


class Pacer:
    """Middleware for `llm/stream`. A refused request waits here for its next try, and keeps its task's retries."""

    def __init__(self, policy: Callable[[], RetryPolicy]) -> None:
        self._policy = policy
        self._routes: dict[str, _Route] = {}

    async def stream(
        self, options: GenerateOptions, next: Next[AsyncIterator[StreamChunk]]
    ) -> AsyncIterator[StreamChunk]:
        route = self._routes.get(options.provider) or self._routes.setdefault(options.provider, _Route())
        refusals = 0
        while True:
            await route.enter(first=refusals > 0)
            cuts, begun, again = route.cuts, False, False
            try:
                async for chunk in next():
                    if chunk.type == "finish":
                        if (failure := chunk.reason.failure) is None:
                            route.passed()
                        elif self._slow(options.provider, failure, known=cuts != route.cuts) and not begun:
                            refusals += 1
                            if again := refusals <= self._policy().max_retries * _PATIENCE:
                                continue
                            chunk = Finish.failed(replace(failure, permanent=True))
                    begun = True
                    yield chunk
            finally:
                route.leave()
            if not again:
                return

    def _slow(self, provider: str, failure: Failure, *, known: bool) -> bool:
        """Whether the failure is a rate limit worth waiting out. `known`: the route was cut since this was sent."""
        route, policy = self._routes[provider], self._policy()
        if failure.code != "RATE_LIMIT":
            return False
        delay = policy.model_copy(update={"max_retries": route.stalls + 1}).delay(failure, route.stalls)
        if delay is None:
            return False
        if not route.cuts:
            logger.warning("%s is limiting the rate of requests, so its tasks slow down.", provider)
        if not known:
            route.cut()
        if not known or failure.retry_after_ms is not None:
            route.pause(delay)
        return True
