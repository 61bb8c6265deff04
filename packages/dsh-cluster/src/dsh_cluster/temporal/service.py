"""Calls to the Temporal service."""

from __future__ import annotations

import logging
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from functools import cache, partial
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import anyio
from dsh_agent import AgentError
from dsh_agent.tasks import TaskError
from temporalio.api.enums.v1 import TaskQueueType
from temporalio.api.taskqueue.v1 import TaskQueue
from temporalio.api.workflowservice.v1 import DescribeTaskQueueRequest
from temporalio.client import Client, TLSConfig, WorkflowFailureError
from temporalio.common import WorkflowIDConflictPolicy
from temporalio.exceptions import ActivityError, ApplicationError
from temporalio.runtime import LogForwardingConfig, LoggingConfig, Runtime, TelemetryConfig
from temporalio.service import RPCError, RPCStatusCode

from .workflow import TaskWorkflow, Ticket

if TYPE_CHECKING:
    from .runner import TemporalRunner

logger = logging.getLogger("dsh.temporal")

T = TypeVar("T")

_PASSING = (RPCStatusCode.UNAVAILABLE, RPCStatusCode.RESOURCE_EXHAUSTED, RPCStatusCode.DEADLINE_EXCEEDED)
_PATIENCE_SECONDS = 120
_CONNECT_SECONDS = 20
_STOP_SECONDS = 10
_POLL_SECONDS = 70
"""A worker with a free slot asks for work at least once a minute."""


class Temporal:
    def __init__(self, config: TemporalRunner.Config) -> None:
        self._config = config
        self._client: Client | None = None
        self._connecting = anyio.Lock()
        self._unattended = False
        self._warned = -math.inf

    async def connect(self) -> Client:
        if self._client is None:
            async with self._connecting:
                self._client = self._client or await self._connect()
        return self._client

    async def _connect(self) -> Client:
        config = self._config
        key, files = config.api_key, (config.tls_ca, config.tls_cert, config.tls_key)
        try:
            ca, cert, private = map(_read, files)
            tls = TLSConfig(server_root_ca_cert=ca, client_cert=cert, client_private_key=private)
            with anyio.fail_after(_CONNECT_SECONDS):
                client = await Client.connect(
                    config.address,
                    namespace=config.namespace,
                    api_key=key.get_secret_value() if key else None,
                    tls=tls if config.tls or key or any(files) else False,
                    runtime=_runtime(),
                )
                request = DescribeTaskQueueRequest(
                    namespace=config.namespace,
                    task_queue=TaskQueue(name=config.task_queue),
                    task_queue_type=TaskQueueType.TASK_QUEUE_TYPE_WORKFLOW,
                )
                pollers = (await client.workflow_service.describe_task_queue(request)).pollers
        except (RuntimeError, ValueError, OSError, RPCError) as error:
            raise self._failed(error) from None
        self._unattended = all(time.time() - poller.last_access_time.seconds > _POLL_SECONDS for poller in pollers)
        return client

    async def execute(self, session_id: str) -> TaskError | None:
        """Have a worker run the session's job, or wait for the one that does. Returns why none could finish it."""
        client, config = await self.connect(), self._config
        if self._unattended:
            self._unattended = False
            logger.warning("No worker serves the queue %r yet. Tasks wait for a `dsh worker`.", config.task_queue)
        try:
            ticket = Ticket(session_id, config.heartbeat_timeout, config.max_attempts)
            start = partial(
                client.start_workflow,
                TaskWorkflow.run,
                ticket,
                id=session_id,
                task_queue=config.task_queue,
                id_conflict_policy=WorkflowIDConflictPolicy.USE_EXISTING,
            )
            await self._persist((await self._persist(start)).result)
        except WorkflowFailureError as failure:
            return TaskError("WORKER_LOST", _explain(failure.cause))
        except RPCError as error:
            raise self._failed(error) from None
        except anyio.get_cancelled_exc_class():
            with anyio.move_on_after(_STOP_SECONDS, shield=True), suppress(RPCError):  # Ctrl-C must end the spending.
                await client.get_workflow_handle(session_id).terminate(reason="The batch was interrupted.")
            raise
        return None

    async def _persist(self, call: Callable[[], Awaitable[T]]) -> T:
        """The client's own retries last ten seconds, which is less than a restart of the service may."""
        deadline = None
        while True:
            try:
                return await call()
            except RPCError as error:
                deadline = deadline or time.monotonic() + _PATIENCE_SECONDS
                if error.status not in _PASSING or time.monotonic() > deadline:
                    raise
            if time.monotonic() > self._warned + _PATIENCE_SECONDS:
                self._warned = time.monotonic()
                logger.warning("Temporal does not answer. Trying again for %d s.", _PATIENCE_SECONDS)
            await anyio.sleep(1)

    def _failed(self, error: Exception) -> AgentError:
        said = " ".join(str(error).split()).rstrip(".") or "it does not answer"
        return AgentError(f"Cannot use Temporal at {self._config.address}: {said}.", "RUNNER_FAILED")


@cache
def _runtime() -> Runtime:
    """By default Temporal's core writes to the terminal itself, and warns of every task that a pause has cost."""
    return Runtime(telemetry=TelemetryConfig(logging=LoggingConfig("ERROR", LogForwardingConfig(logger))))


def _read(path: Path | None) -> bytes | None:
    return path.expanduser().read_bytes() if path else None


def _explain(cause: BaseException) -> str:
    if not isinstance(cause, ActivityError):
        return "The task was stopped in Temporal."
    last = cause.cause.message if isinstance(cause.cause, ApplicationError) else "It stopped answering."
    return f"No worker could finish the task. Of the last: {last}"
