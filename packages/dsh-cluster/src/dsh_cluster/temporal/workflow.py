"""All that Temporal knows of a task."""

from dataclasses import dataclass
from datetime import timedelta

from temporalio import workflow
from temporalio.common import RetryPolicy

ACTIVITY = "dsh-attempt"


@dataclass(frozen=True)
class Ticket:
    session_id: str
    heartbeat_timeout: float
    max_attempts: int


@workflow.defn(name="dsh-task", sandboxed=False)
class TaskWorkflow:
    @workflow.run
    async def run(self, ticket: Ticket) -> None:
        await workflow.execute_activity(
            ACTIVITY,
            ticket.session_id,
            start_to_close_timeout=timedelta(days=365),  # A task's time limit is the row agent-limits'.
            heartbeat_timeout=timedelta(seconds=ticket.heartbeat_timeout),
            retry_policy=RetryPolicy(maximum_attempts=ticket.max_attempts, maximum_interval=timedelta(minutes=1)),
        )
