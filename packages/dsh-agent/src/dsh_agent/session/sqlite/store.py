"""The store's plugin, which does all its work on one thread of its own."""

from __future__ import annotations

import asyncio
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path
from sqlite3 import Error as SqliteError
from typing import TYPE_CHECKING, Any, TypeVar

import anyio
from cordis import Context, PluginConfig
from dsh_llm import home

from ...errors import AgentError
from ..store import Record, SessionInfo, SessionStore, StoredSession
from . import index

if TYPE_CHECKING:
    from .database import Database

T = TypeVar("T")


@dataclass(slots=True, eq=False)
class _Write:
    work: Callable[[Database], Any]
    outcome: Any = None


class SqliteStore(SessionStore):
    """The file is opened on first use."""

    class Config(PluginConfig):
        path: Path = Path("sessions.db")
        """The database; a relative path starts in dsh's home."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self.path = home() / config.path.expanduser()
        self._database: Database | None = None
        self._thread = ThreadPoolExecutor(1, "dsh-sessions")
        self._writes: deque[_Write] = deque()
        self._claimed: set[str] = set()

    async def setup(self) -> AsyncIterator[None]:
        yield
        try:
            if self._database is not None:
                await self._run(lambda database: database.close())
        finally:
            self._thread.shutdown()

    async def claim(self, info: SessionInfo) -> int:
        if info.id in self._claimed:
            raise AgentError.busy(info.id, "this process")
        self._claimed.add(info.id)
        try:
            return await self._write(lambda database: database.claim(info))
        except BaseException:
            self._claimed.discard(info.id)
            raise

    async def append(self, more: StoredSession) -> None:
        await self._write(lambda database: database.append(more))

    async def release(self, session_id: str) -> None:
        self._claimed.discard(session_id)
        await self._write(lambda database: database.release(session_id))

    async def read(self, session_id: str) -> StoredSession | None:
        return await self._run(lambda database: database.read(session_id))

    async def list(self, parent: str | None, limit: int | None, offset: int) -> Sequence[SessionInfo]:
        return await self._run(lambda database: database.list(parent, limit, offset))

    async def search(self, phrases: Sequence[Sequence[str]], limit: int) -> Sequence[tuple[SessionInfo, Record]]:
        # In slices, so that a long backlog stalls no running turn.
        while await self._write(lambda database: index.catch_up(database.db)):
            await anyio.lowlevel.checkpoint_if_cancelled()
        return await self._run(lambda database: database.search(phrases, limit))

    async def delete(self, session_id: str) -> None:
        await self._write(lambda database: database.delete(session_id))
        await self._run(lambda database: database.empty_journal())

    async def _write(self, work: Callable[[Database], T]) -> T:
        """Writes that wait together share one commit, so many agents do not queue up for the disk."""
        write = _Write(work)
        self._writes.append(write)
        try:
            await self._run(self._commit)
        except AgentError:
            if write in self._writes:  # The file did not open.
                self._writes.remove(write)
            raise
        if isinstance(write.outcome, Exception):
            raise write.outcome
        result: T = write.outcome
        return result

    def _commit(self, database: Database) -> None:
        writes = [self._writes.popleft() for _ in range(len(self._writes))]
        if not writes:
            return
        try:
            with database.transaction():
                for write in writes:
                    try:
                        write.outcome = write.work(database)
                    except AgentError as refusal:  # Raised before anything is changed.
                        write.outcome = refusal
        except Exception as error:
            for write in writes:
                write.outcome = self._failed(error)

    async def _run(self, work: Callable[[Database], T]) -> T:
        def run() -> T:
            if self._database is None:
                from .database import Database

                self._database = Database(self.path)
            return work(self._database)

        try:
            with anyio.CancelScope(shield=True):  # The caller must learn whether its write was made.
                result = await asyncio.get_running_loop().run_in_executor(self._thread, run)
        except (SqliteError, OSError) as error:
            raise self._failed(error) from error
        return result

    def _failed(self, error: Exception) -> AgentError:
        return AgentError(
            f"Cannot use the session log {self.path}: {error}. Fix that, or set DSH_HOME to another folder.",
            "STORE_FAILED",
        )
