"""Connections to PostgreSQL, which outlast a restart of the server."""

import logging
import re
import secrets
import time
from collections.abc import Mapping
from typing import Any, LiteralString

import anyio
import psycopg
from dsh_agent import AgentError
from psycopg.conninfo import conninfo_to_dict
from psycopg_pool import AsyncConnectionPool

from . import schema

logger = logging.getLogger("dsh.postgres")
logging.getLogger("psycopg.pool").setLevel(logging.ERROR)  # It warns of each lost connection; we say it once.

# So that either side notices within a minute that the other's machine is gone.
_DEFAULTS = {"connect_timeout": 10, "keepalives_idle": 20, "keepalives_interval": 5, "tcp_user_timeout": 45_000}
_PREPARE = """
SELECT pg_advisory_lock_shared(%s), set_config('tcp_keepalives_idle', '20', false),
    set_config('tcp_keepalives_interval', '5', false), set_config('tcp_keepalives_count', '5', false)
"""
_RETRY_SECONDS = 0.25
# libpq ends the password at its first @ or /, and would then look up and quote the rest as a host, port or database.
_STRAY_AT = re.compile(r"postgres(ql)?://[^@/]*[@/][^?]*@")


class Database:
    """Each change is one statement, so a process that is paused holds no lock that another needs."""

    def __init__(self, url: str, connections: int, patience: float) -> None:
        self.holder = secrets.randbits(63)
        """Every connection holds the advisory lock of this number, so the server knows whether the process lives."""
        if _STRAY_AT.match(url):
            problem = "In the `url` of session-postgres, write an @ in a name or password as %40, and a / as %2F."
            raise AgentError(problem, "INVALID_CONFIG")
        try:
            given = conninfo_to_dict(url)
        except psycopg.Error:  # Its message quotes the text, which may have a password.
            problem = "The `url` of session-postgres is not like postgresql://USER:PASSWORD@HOST:PORT/DATABASE."
            raise AgentError(problem, "INVALID_CONFIG") from None
        self._settings: dict[str, Any] = {"application_name": "dsh", **_DEFAULTS, **given}
        self._settings |= {"client_encoding": "utf8", "autocommit": True}
        self._patience = patience
        self._opening = anyio.Lock()
        self._opened = self._lost = False
        self._connections = connections
        self._pool = AsyncConnectionPool(
            kwargs=self._settings,
            min_size=1,
            max_size=connections,
            open=False,
            configure=self._prepare,
            reconnect_timeout=2,  # Else its back-off would outlast the outage by minutes.
            reconnect_failed=self._reconnect,
        )

    async def close(self) -> None:
        await self._pool.close()

    async def fetch(self, statement: LiteralString, values: Mapping[str, object]) -> list[Any]:
        """The rows of a statement that is safe to repeat, as it is if the connection breaks."""
        try:
            if not self._opened:
                await self._open()
            with anyio.CancelScope(shield=True):  # The caller must learn whether its write was made.
                rows = await self._persist(statement, values)
        except psycopg.Error as error:
            said = " ".join(str(error).split()).rstrip(".")
            raise AgentError(f"Cannot use the sessions in PostgreSQL: {said}.", "STORE_FAILED") from None
        return rows

    async def _persist(self, statement: LiteralString, values: Mapping[str, object]) -> list[Any]:
        deadline = time.monotonic() + self._patience
        while True:
            connection = None
            try:
                connection = await self._pool.getconn(max(deadline - time.monotonic(), _RETRY_SECONDS))
                cursor = await connection.execute(statement, values)
                self._lost = False
                return await cursor.fetchall() if cursor.rownumber is not None else []
            except psycopg.OperationalError:
                if connection is None or not connection.broken or time.monotonic() > deadline:
                    raise
                if not self._lost:
                    self._lost = True
                    logger.warning("The connection to PostgreSQL was lost. Trying again for %g s.", self._patience)
            finally:
                if connection is not None:
                    await self._pool.putconn(connection)
            await anyio.sleep(_RETRY_SECONDS)

    async def _reconnect(self, pool: object) -> None:
        await self._pool.check()

    async def _prepare(self, connection: psycopg.AsyncConnection[Any]) -> None:
        await connection.execute(_PREPARE, [self.holder])

    async def _open(self) -> None:
        async with self._opening:
            if self._opened:
                return
            # Not through the pool, which would hide a wrong password behind a timeout.
            async with await psycopg.AsyncConnection.connect(**self._settings) as connection:
                [(exists, encoding)] = await (await connection.execute(schema.EXISTS)).fetchall()
                if encoding != "UTF8":
                    raise AgentError(f"The database's encoding is {encoding}, and dsh needs UTF8.", "STORE_FORMAT")
                if not exists:
                    await connection.execute(schema.CREATE.encode())
                [(version,)] = await (await connection.execute(schema.VERSION)).fetchall()
            if version > schema.FORMAT_VERSION:
                problem = f"The database is in format {version}, and this dsh reads up to {schema.FORMAT_VERSION}."
                raise AgentError(f"{problem} Upgrade dsh; nothing was changed.", "STORE_FORMAT")
            await self._pool.open()
            self._opened = True
