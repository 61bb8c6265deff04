"""The plugin `task-runner-temporal`. A job goes to its worker through the session log, and its result comes back so."""

from __future__ import annotations

import os
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from cordis import ConfigError, Context, PluginConfig
from dsh_agent import AgentError, Session, Sessions, SessionStore, Tool
from dsh_agent.tasks import Job, TaskError, TaskResult, TaskRunner, is_over, logged_result
from pydantic import Field, PositiveInt, SecretStr
from pydantic_core import to_jsonable_python

from ..postgres.store import PostgresStore

if TYPE_CHECKING:
    from .service import Temporal

QUEUED = "task/queued"
"""The event that holds a job."""
REFUSED = "task/refused"
"""A worker could not give the job a turn, as when its workspace is not there."""


class TemporalRunner(TaskRunner):
    """It connects on first use."""

    inject = (Sessions, SessionStore)

    class Config(PluginConfig):
        address: str = "localhost:7233"
        """Temporal's frontend, as host:port."""
        namespace: str = "default"
        """The Temporal namespace, which must exist."""
        task_queue: str = Field(default="dsh", min_length=1)
        """A batch's tasks go to the workers of the same queue."""
        api_key: SecretStr | None = None
        """For Temporal itself. It turns TLS on."""
        tls: bool = False
        """Connect over TLS. Any of the three files below turns it on too."""
        tls_ca: Path | None = None
        """A PEM file with the authority that signed the server's certificate, if the system does not know it."""
        tls_cert: Path | None = None
        """A PEM file with this machine's certificate, for mutual TLS."""
        tls_key: Path | None = None
        """A PEM file with that certificate's key."""
        heartbeat_timeout: float = Field(default=30, ge=1)
        """Seconds of silence after which a worker's tasks go to others."""
        max_attempts: PositiveInt = 10
        """How many workers may be lost on one task before it fails."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self.config = config
        if not isinstance(store := ctx[SessionStore], PostgresStore):
            raise ConfigError(
                "Workers need to share sessions: disable the row session-store, and add session-postgres."
            )
        self.store = store

    @cached_property
    def temporal(self) -> Temporal:
        from .service import Temporal

        return Temporal(self.config)

    async def locate(self, workspace: str) -> str:
        return os.path.normpath(workspace)  # noqa: ASYNC240 - only the workers need to have it

    async def run(self, job: Job, tools: Sequence[Tool] = ()) -> TaskResult:
        if tools:
            problem = "A function of this process cannot be sent to a worker. Register the tool in the workers' patch."
            raise AgentError(problem, "UNSUPPORTED")
        await self.temporal.connect()
        session = await self._queue(job)
        lost = None
        if not is_over(job, session) or session.transcript.in_turn:
            lost = await self.temporal.execute(job.session_id)
            try:
                session = await self.ctx[Sessions].open(job.session_id)
            except AgentError as error:
                if error.code != "SESSION_NOT_FOUND":
                    raise
                lost = TaskError("WORKER_LOST", "The task's session was deleted while it ran.")
        if is_over(job, session):  # Its worker may have been lost between the answer and telling Temporal.
            lost = None
        return logged_result(self.ctx, job, session, lost or _refusal(session))

    async def _queue(self, job: Job) -> Session:
        sessions, data = self.ctx[Sessions], to_jsonable_python(job)
        session = sessions.create(job.workspace, id=job.session_id)
        try:
            async with session.writing():
                if (last := session.transcript.latest.get(QUEUED)) is None or last.data != data:
                    session.append(QUEUED, **data)
        except AgentError as error:
            if error.code != "SESSION_BUSY":  # Else it still runs, for a batch that was killed.
                raise
            return sessions.create(job.workspace, id=job.session_id)
        return session


def _refusal(session: Session) -> TaskError | None:
    refused, started = map(session.transcript.latest.get, (REFUSED, "turn/start"))
    return TaskError(**refused.data) if refused and (started is None or refused.seq > started.seq) else None
