"""The default session store: one SQLite file in dsh's home."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable, Mapping, Sequence
from pathlib import Path
from sqlite3 import Error as SqliteError
from typing import TYPE_CHECKING, TypeVar

import anyio
from cordis import Context, PluginConfig
from dsh_llm import home

from ..errors import AgentError
from .store import Record, SessionInfo, SessionStore, StoredSession

if TYPE_CHECKING:
    from .database import Database

T = TypeVar("T")


class SqliteStore(SessionStore):
    """The file is opened on first use, and all its work is done off the event loop."""

    class Config(PluginConfig):
        path: Path = Path("sessions.db")
        """The database; a relative path starts in dsh's home."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self.path = home() / config.path.expanduser()
        self._database: Database | None = None
        self._one_at_a_time = anyio.CapacityLimiter(1)

    async def setup(self) -> AsyncIterator[None]:
        yield
        if self._database is not None:
            await self._run(lambda database: database.close())

    async def claim(self, info: SessionInfo) -> int:
        return await self._run(lambda database: database.claim(info))

    async def append(self, session_id: str, records: Sequence[Record], images: Mapping[str, bytes]) -> None:
        await self._run(lambda database: database.append(session_id, records, images))

    async def release(self, session_id: str) -> None:
        await self._run(lambda database: database.release(session_id))

    async def read(self, session_id: str) -> StoredSession | None:
        return await self._run(lambda database: database.read(session_id))

    async def _run(self, work: Callable[[Database], T]) -> T:
        def run() -> T:
            if self._database is None:
                from .database import Database

                self._database = Database(self.path)
            return work(self._database)

        try:
            return await anyio.to_thread.run_sync(run, limiter=self._one_at_a_time)
        except (SqliteError, OSError) as error:
            raise AgentError(
                f"Cannot use the session log {self.path}: {error}. Fix that, or set DSH_HOME to another folder.",
                "STORE_FAILED",
            ) from error
