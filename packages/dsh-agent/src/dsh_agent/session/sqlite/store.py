"""The store's plugin, which does all its work on one thread of its own."""

from __future__ import annotations

import asyncio
from collections.abc import AsyncIterator, Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from sqlite3 import Error as SqliteError
from typing import TYPE_CHECKING, Any, NamedTuple, TypeVar

import anyio
from cordis import Context, PluginConfig
from dsh_llm import home

from ...errors import AgentError
from ..store import Record, SessionInfo, SessionStore, StoredSession
from . import index

if TYPE_CHECKING:
    from .database import Database

T = TypeVar("T")


class _Write(NamedTuple):
    work: Callable[[Database], Any]
    outcome: asyncio.Future[Any]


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
        self._writes: list[_Write] = []
        self._committing = False
        self._closed = False
        self._claimed: set[str] = set()

    async def setup(self) -> AsyncIterator[None]:
        yield
        self._closed = True
        try:
            while self._committing:
                await self._in_thread(lambda: None)
            if self._database is not None:
                await self._in_thread(self._database.close)
        finally:
            self._thread.shutdown()

    async def claim(self, info: SessionInfo) -> int:
        if info.id in self._claimed:
            raise AgentError.busy(info.id, "this process")
        self._claimed.add(info.id)
        try:
            return await self._write(lambda database: database.claim(info))
        except asyncio.CancelledError:
            with suppress(AgentError):
                await self.release(info.id)
            raise
        except BaseException:
            self._claimed.discard(info.id)
            raise

    async def append(self, more: StoredSession) -> None:
        await self._write(lambda database: database.append(more))

    async def release(self, session_id: str) -> None:
        self._claimed.discard(session_id)
        await self._write(lambda database: database.release(session_id))

    async def read(self, session_id: str, start: int = 0) -> StoredSession | None:
        return await self._run(lambda database: database.read(session_id, start))

    async def list(self, parent: str | None, limit: int | None, offset: int) -> Sequence[SessionInfo]:
        return await self._run(lambda database: database.list(parent, limit, offset))

    async def search(self, phrases: Sequence[Sequence[str]], limit: int) -> Sequence[tuple[SessionInfo, Record]]:
        # In slices, so that a long backlog stalls no running turn.
        while await self._write(lambda database: index.catch_up(database.db)):
            await anyio.lowlevel.checkpoint_if_cancelled()
        return await self._run(lambda database: database.search(phrases, limit))

    async def delete(self, session_id: str) -> None:
        await self._write(lambda database: database.delete(session_id))

    async def scrub(self) -> None:
        await self._write(lambda database: index.scrub(database.db))
        await self._run(lambda database: database.empty_journal())

    async def _write(self, work: Callable[[Database], T]) -> T:
        """Writes that wait together share one commit, so many agents do not queue up for the disk."""
        self._check_open()
        loop = asyncio.get_running_loop()
        outcome: asyncio.Future[T] = loop.create_future()
        self._writes.append(_Write(work, outcome))
        if not self._committing:
            self._start_commit(loop)
        with anyio.CancelScope(shield=True):  # The caller must learn whether its write was made.
            try:
                await outcome
            except asyncio.CancelledError:  # By asyncio itself. The write goes ahead, so wait behind it.
                with suppress(AgentError):
                    await self._write(lambda database: None)
                raise
        return outcome.result()

    def _start_commit(self, loop: asyncio.AbstractEventLoop) -> None:
        writes, self._writes, self._committing = self._writes, [], True
        self._thread.submit(lambda: loop.call_soon_threadsafe(self._committed, loop, writes, self._commit(writes)))

    def _commit(self, writes: Sequence[_Write]) -> Sequence[object]:
        try:
            database = self._open()
            with database.transaction():
                return [_attempt(write, database) for write in writes]
        except Exception as error:
            return [self._failed(error) for _ in writes]

    def _committed(self, loop: asyncio.AbstractEventLoop, writes: Sequence[_Write], results: Sequence[object]) -> None:
        for write, result in zip(writes, results, strict=True):
            if write.outcome.cancelled():
                continue
            if isinstance(result, Exception):
                write.outcome.set_exception(result)
            else:
                write.outcome.set_result(result)
        self._committing = False
        if self._writes:
            self._start_commit(loop)

    async def _run(self, work: Callable[[Database], T]) -> T:
        self._check_open()
        return await self._in_thread(lambda: work(self._open()))

    async def _in_thread(self, work: Callable[[], T]) -> T:
        try:
            return await asyncio.get_running_loop().run_in_executor(self._thread, work)
        except (SqliteError, OSError) as error:
            raise self._failed(error) from error

    def _check_open(self) -> None:
        if self._closed:
            raise AgentError(f"The session log {self.path} is closed: its harness ended or reloaded.", "STORE_FAILED")

    def _open(self) -> Database:
        if self._database is None:
            from .database import Database

            self._database = Database(self.path)
        return self._database

    def _failed(self, error: Exception) -> AgentError:
        return AgentError(
            f"Cannot use the session log {self.path}: {error}. Fix that, or set DSH_HOME to another folder.",
            "STORE_FAILED",
        )


def _attempt(write: _Write, database: Database) -> object:
    try:
        return write.work(database)
    except AgentError as refusal:  # Raised before anything is changed, so the others can go on.
        return refusal
