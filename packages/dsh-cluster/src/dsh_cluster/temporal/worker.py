"""Take tasks from Temporal, and run each here from where its log ends."""

import asyncio
import logging
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import timedelta

import anyio
from cordis import Context, explain
from dsh_agent import AgentError, Sessions
from dsh_agent.tasks import Job, LocalRunner, TaskResult
from temporalio import activity
from temporalio.exceptions import ApplicationError
from temporalio.worker import Worker

from .runner import QUEUED, REFUSED, TemporalRunner
from .workflow import ACTIVITY, TaskWorkflow

logger = logging.getLogger("dsh.worker")
logging.getLogger("temporalio.activity").setLevel(logging.ERROR)  # It would repeat our warnings, with a traceback.

_BEAT_SECONDS = 5
"""At most. The answer to a heartbeat is also how a worker learns that its task was stopped."""


@dataclass
class _Attempt:
    fence: int
    scope: anyio.CancelScope = field(default_factory=anyio.CancelScope)
    ended: anyio.Event = field(default_factory=anyio.Event)


class Attempts:
    def __init__(self, ctx: Context, runner: TemporalRunner, report: Callable[[TaskResult], object]) -> None:
        self._ctx, self._store, self._report = ctx, runner.store, report
        self._local = LocalRunner(ctx)
        self._running: dict[str, _Attempt] = {}

    @activity.defn(name=ACTIVITY)
    async def attempt(self, session_id: str) -> None:
        info = activity.info()
        # Temporal starts one attempt after another, so by its one clock the newest has the highest fence.
        attempt = _Attempt(round(info.started_time.timestamp() * 1e6))
        beat = min(_BEAT_SECONDS, info.heartbeat_timeout.total_seconds() / 4 if info.heartbeat_timeout else 1)
        problems: list[Exception] = []

        async def work() -> None:
            try:
                await self._alone(session_id, attempt)
            except Exception as error:
                problems.append(error)
            tasks.cancel_scope.cancel()

        # In a task of its own: Temporal cancels this one natively, which would cut through the log's last write.
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(work)
            while True:
                await anyio.sleep(beat)
                activity.heartbeat()
        for error in problems:
            if isinstance(error, AgentError) and error.code == "SESSION_BUSY":
                error = AgentError("A later attempt has taken it over.", error.code)
            logger.warning(
                "Gave up session %s: %s", session_id, error if isinstance(error, AgentError) else explain(error)
            )
            code = error.code if isinstance(error, AgentError) else type(error).__name__
            # Only the code, because Temporal keeps it, and a message may quote the conversation.
            raise ApplicationError(f"It failed with {code}.", non_retryable=code == "SESSION_NOT_FOUND")

    async def _alone(self, session_id: str, attempt: _Attempt) -> None:
        """After a pause, this worker may be given a task that it still thinks it has."""
        while (other := self._running.get(session_id)) is not None:
            if other.fence > attempt.fence:
                raise AgentError.busy(session_id, "a later attempt")
            other.scope.cancel()
            await other.ended.wait()
        self._running[session_id] = attempt
        try:
            with attempt.scope, self._store.fenced(session_id, attempt.fence):
                return await self._run(session_id)
            raise AgentError.busy(session_id, "a later attempt")
        finally:
            del self._running[session_id]
            attempt.ended.set()

    async def _run(self, session_id: str) -> None:
        session = await self._ctx[Sessions].open(session_id)
        async with session.writing():
            turns = session.transcript.turn
            result = await self._local.go_on(Job(**session.transcript.latest[QUEUED].data), session)
            if result.error is not None and session.transcript.turn == turns:
                session.append(REFUSED, code=result.error.code, message=result.error.message)
        self._report(result)


async def serve(
    ctx: Context,
    runner: TemporalRunner,
    *,
    concurrency: int,
    grace: float,
    ready: Callable[[], object],
    report: Callable[[TaskResult], object],
) -> None:
    """Until cancelled. Running tasks then have `grace` seconds to end, before they are handed back."""
    await runner.store.list(None, 1, 0)  # A worker that has no database must not take tasks and lose them.
    worker = Worker(
        await runner.temporal.connect(),
        task_queue=runner.config.task_queue,
        workflows=[TaskWorkflow],
        activities=[Attempts(ctx, runner, report).attempt],
        max_concurrent_activities=concurrency,
        max_cached_workflows=0,  # A cached workflow would wait for this worker after its death.
        max_heartbeat_throttle_interval=timedelta(seconds=min(_BEAT_SECONDS, runner.config.heartbeat_timeout / 4)),
        graceful_shutdown_timeout=timedelta(seconds=grace),
    )
    running = asyncio.ensure_future(worker.run())
    try:
        ready()
        await asyncio.shield(running)
    finally:
        if not running.done():
            with anyio.CancelScope(shield=True):
                await worker.shutdown()
                await running
