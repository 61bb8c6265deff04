"""`ctx.task_runner`: the seam behind which tasks run."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from cordis import Context, Service

from ..prices import Prices
from ..session.session import Session
from ..tools.tool import Tool
from .task import TaskError, TaskResult


@dataclass(frozen=True, slots=True)
class Job:
    """A task that is ready to run. It is plain JSON, so it can travel."""

    id: str | int
    session_id: str
    """The same in every attempt, which is how one finds what the last had done."""
    prompt: str
    model: str
    workspace: str | None = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    """`system`, and the fields of `ModelSettings`."""
    past_limits: bool = False
    """Go on even if the last attempt stopped at a limit."""


class TaskRunner(Service, ABC):
    """A batch uses the one that a row provides, and otherwise a `LocalRunner`."""

    key = "task_runner"

    @abstractmethod
    async def locate(self, workspace: str) -> str:
        """The path under which tasks will find this folder. Raises `AgentError` if it is known that they will not."""

    @abstractmethod
    async def run(self, job: Job, tools: Sequence[Tool] = ()) -> TaskResult:
        """Bring a job to its end. What its log has done is not done again, and a cancel leaves it fit to go on.

        The task's failure is a result. Only the runner's own, such as a store that cannot be written, is raised.
        """


def logged_result(ctx: Context, job: Job, session: Session, error: TaskError | None = None) -> TaskResult:
    """What a task's log says of it. Give `error` if the task could not take its turn, which no log shows."""
    state, prices = session.transcript, ctx.get(Prices)
    if error is None and not _has_answered(session):
        end = state.latest["turn/end"].data
        code = end.get("code") or end["reason"].upper().replace("-", "_")
        error = TaskError(code, end.get("message", "The turn was interrupted."))
    cost = prices.cost(state.spent) if prices else None
    model = "{provider}/{model}".format_map(state.header) if state.header else job.model  # It may be a fallback.
    text = next((message.text for message in reversed(state.messages) if message.role == "assistant"), "")
    return TaskResult(job.id, "failed" if error else "completed", text, state.usage, session.id, model, cost, error)


def is_over(job: Job, session: Session) -> bool:
    """Whether the job needs no further turn."""
    end = session.transcript.latest.get("turn/end")
    at_limit = end is not None and end.data["reason"] not in ("completed", "error", "aborted", "interrupted")
    return _has_answered(session) or (at_limit and not job.past_limits)


def _has_answered(session: Session) -> bool:
    """Whether the model has had its last word, even if the process died before it could end the turn."""
    state = session.transcript
    end, said = state.latest.get("turn/end"), state.latest.get("assistant/message")
    if end is not None and not state.in_turn and end.data["reason"] not in ("interrupted", "aborted"):
        return bool(end.data["reason"] == "completed")
    return said is not None and said.data.get("finish") == "stop" and state.messages[-1].role == "assistant"
