"""Save a reply at intervals while it streams."""

import asyncio

from ..errors import AgentError
from .session import Session

CHECKPOINT_SECONDS = 0.5
"""The most of a streaming answer that a crash can lose."""


class Checkpoints:
    """A timer rather than a sleeping task, which would cost a short reply a twentieth of its time."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._closed = False
        self._loop = asyncio.get_running_loop()
        self._arm()

    def close(self) -> None:
        """A save that has begun is left to end: the session's next flush waits for it."""
        self._closed = True
        self._timer.cancel()

    def _arm(self) -> None:
        self._timer = self._loop.call_later(CHECKPOINT_SECONDS, self._fire)

    def _fire(self) -> None:
        self._saving = self._loop.create_task(self._save())

    async def _save(self) -> None:
        if self._closed:
            return
        self._session.seal()
        try:
            await self._session.flush()
        except AgentError:
            return  # The events stay queued, and the next flush that matters raises this again.
        if not self._closed:
            self._arm()
