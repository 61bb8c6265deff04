"""Notice a response that has gone silent, at next to no cost while it has not."""

import asyncio
from collections.abc import Awaitable, Callable
from time import monotonic


class Silence:
    """The transport's read timeout sets a new timer for every read, and a live stream has a read for each token.

    So the reader only notes when it begins to wait, and one task ends a wait that has lasted too long.
    """

    def __init__(self, seconds: float, end: Callable[[], Awaitable[None]]) -> None:
        self.since: float | None = None
        """When the read that is pending began. A slow consumer has none, and is not silence."""
        self.expired = False
        self._watcher = asyncio.create_task(self._watch(seconds, end))

    def stop(self) -> None:
        self._watcher.cancel()

    async def _watch(self, seconds: float, end: Callable[[], Awaitable[None]]) -> None:
        while (left := seconds if self.since is None else self.since + seconds - monotonic()) > 0:  # noqa: ASYNC110
            await asyncio.sleep(left)
        self.expired = True
        await end()
