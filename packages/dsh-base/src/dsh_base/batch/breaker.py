"""Stop starting tasks on a model that fails them all. A wrong key must not fail ten thousand tasks."""

from collections import defaultdict
from dataclasses import dataclass, field

import anyio
from dsh_agent.tasks import Tally, TaskError

from .plan import Entry

HALT_AFTER = 10

NOT_THE_TASK = frozenset(
    {"AUTH", "QUOTA", "RATE_LIMIT", "TRANSPORT", "UNKNOWN_MODEL", "UNKNOWN_PRICE", "UNSUPPORTED", "NO_ADAPTER"}
    | {"MISSING_CREDENTIAL", "INVALID_CREDENTIAL", "INVALID_ENDPOINT", "INVALID_WORKSPACE", "NO_SERVICE"}
    | {"SESSION_BUSY", "WORKER_LOST"}
)
"""These are mended outside the tasks file, so the next run tries them again unasked."""


@dataclass
class _Model:
    flying: int = 0
    in_a_row: int = 0
    last: TaskError | None = None
    has_worked: bool = False
    settled: anyio.Event = field(default_factory=anyio.Event)


class Breaker:
    def __init__(self, tally: Tally) -> None:
        self._halted = tally.halted
        self._models = defaultdict[str | None, _Model](_Model)

    async def admit(self, entry: Entry) -> bool:
        """Whether to start this task. If so, report its end to `see`."""
        model = self._models[entry.task.model]
        # Failures come back sooner than answers, so the tasks in flight have the last word.
        while model.in_a_row >= HALT_AFTER and model.flying:
            await model.settled.wait()
        if model.last is not None and model.in_a_row >= HALT_AFTER:
            self._halted[entry.task.model or ""] = model.last
            return False
        model.flying += 1
        return True

    def see(self, entry: Entry, error: TaskError | None) -> None:
        model = self._models[entry.task.model]
        was_in_doubt = model.in_a_row >= HALT_AFTER
        model.flying -= 1
        if error is None:
            model.in_a_row, model.has_worked = 0, True
        # A misspelt model is an invalid request. Retries do not count, so that each run gets further than the last.
        elif entry.state == "new" and (
            error.code in NOT_THE_TASK or (error.code == "INVALID_REQUEST" and not model.has_worked)
        ):
            model.in_a_row, model.last = model.in_a_row + 1, error
        if was_in_doubt and (error is None or not model.flying):
            model.settled.set()
            model.settled = anyio.Event()
