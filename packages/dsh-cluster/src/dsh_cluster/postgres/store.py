"""The plugin `session-postgres`."""

from __future__ import annotations

import base64
import os
import socket
from collections.abc import AsyncIterator, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import cached_property
from typing import TYPE_CHECKING, Any, LiteralString

from cordis import Context, PluginConfig
from dsh_agent import AgentError, Record, SessionInfo, SessionStore, StoredSession
from pydantic import PositiveFloat, PositiveInt, SecretStr
from pydantic_core import to_json

from . import index, statements

if TYPE_CHECKING:
    from .database import Database


class PostgresStore(SessionStore):
    """It connects on first use, and makes its tables if they are not there."""

    class Config(PluginConfig):
        url: SecretStr
        """Such as postgresql://dsh@db.example/dsh. What it leaves out comes from libpq's variables and files."""
        connections: PositiveInt = 4
        """The most that this process opens."""
        patience: PositiveFloat = 60
        """Seconds to wait for a server that has gone away, before a turn fails."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._config = config
        self._name = f"process {os.getpid()} on {socket.gethostname()}"
        self._claimed: dict[str, str] = {}
        """Each with its topmost ancestor that is claimed too, so that a fence also stops a task's subagents."""
        self._fences: dict[str, int] = {}

    @cached_property
    def _database(self) -> Database:
        from .database import Database

        return Database(self._config.url.get_secret_value(), self._config.connections, self._config.patience)

    async def setup(self) -> AsyncIterator[None]:
        yield
        if "_database" in self.__dict__:
            with suppress(AgentError):
                for session_id in list(self._claimed):  # The server may take a moment to see that we have gone.
                    await self.release(session_id)
            await self._database.close()

    @contextmanager
    def fenced(self, session_id: str, fence: int) -> Iterator[None]:
        """Within this, a claim on the session displaces even a live writer, unless a higher fence has claimed it."""
        self._fences[session_id] = fence
        try:
            yield
        finally:
            del self._fences[session_id]

    async def claim(self, info: SessionInfo) -> int:
        if info.id in self._claimed:
            raise AgentError.busy(info.id, "this process")
        self._claimed[info.id] = self._claimed.get(info.parent or "", info.id)
        try:
            origin = {"created_at": info.created_at, "workspace": info.workspace, "parent": info.parent}
            fence = self._fences.get(info.id)
            for (length,) in await self._fetch(statements.CLAIM, id=info.id, name=self._name, fence=fence, **origin):
                return int(length)
            holder = next((name for (name,) in await self._fetch(statements.HOLDER, id=info.id)), None)
            raise AgentError.busy(info.id, holder or "another process")
        except BaseException:
            del self._claimed[info.id]
            raise

    async def append(self, more: StoredSession) -> None:
        info, records = more.info, more.records
        span = {"id": info.id, "first": records[0].seq, "length": records[-1].seq + 1}
        rows = [(_text(record.type), *record[1:]) for record in records]
        images = {digest: base64.b64encode(data).decode() for digest, data in more.images.items()}
        facts = {"updated_at": info.updated_at, "title": info.title, "model": info.model, "turns": info.turns}
        data = {"records": to_json(rows).decode(), "images": to_json(images).decode()}
        root = root if (root := self._claimed.get(info.id)) in self._claimed else info.id
        if await self._fetch(statements.APPEND, root=root, **span, **facts, **data):
            return
        # If the connection broke after the commit, the statement was repeated and found its own work done.
        if await self._fetch(statements.APPENDED, **span) != rows:
            raise AgentError(f"Session {info.id} has been taken over by another writer.", "SESSION_BUSY")

    async def release(self, session_id: str) -> None:
        try:
            await self._fetch(statements.RELEASE, id=session_id)
        finally:
            self._claimed.pop(session_id, None)

    async def read(self, session_id: str, start: int = 0) -> StoredSession | None:
        for key, length, has_images, *info in await self._fetch(statements.SESSION, id=session_id):
            # A log only grows, so its first `length` events need no snapshot to go with `info`.
            records = list(map(Record._make, await self._fetch(statements.EVENTS, key=key, start=start, length=length)))
            named = [digest for record in records for digest in record.images] if start else []
            images = dict(await self._fetch(statements.IMAGES, key=key, start=start, named=named)) if has_images else {}
            if (found := min(start, length) + len(records)) == length:
                return StoredSession(SessionInfo(*info), records, images)
            if records:
                raise AgentError(f"Session {session_id} has {found} of its {length} events.", "STORE_FAILED")
        return None

    async def list(self, parent: str | None, limit: int | None, offset: int) -> Sequence[SessionInfo]:
        rows = await self._fetch(statements.LIST, parent=parent or "", limit=limit, offset=offset)
        return [SessionInfo(*row) for row in rows]

    async def search(self, phrases: Sequence[Sequence[str]], limit: int) -> Sequence[tuple[SessionInfo, Record]]:
        await index.catch_up(self._database)
        return await index.find(self._database, phrases, limit)

    async def delete(self, session_id: str) -> None:
        if not await self._fetch(statements.DELETE, id=session_id) and await self.read(session_id):
            raise AgentError(f"Session {session_id} has been taken over by another writer.", "SESSION_BUSY")

    async def _fetch(self, statement: LiteralString, **values: object) -> Sequence[Any]:
        values = {name: _text(value) if isinstance(value, str) else value for name, value in values.items()}
        return await self._database.fetch(statement, {**values, "holder": self._database.holder})


def _text(text: str) -> str:
    """PostgreSQL's text has no NUL. An event's data is JSON, which has it as an escape and so keeps it."""
    return text.replace("\0", "\ufffd")
