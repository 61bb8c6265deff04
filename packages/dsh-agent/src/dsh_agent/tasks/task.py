"""A task, its result, and the sum of many."""

from dataclasses import dataclass, field
from typing import Any, Literal

from dsh_llm import Usage


@dataclass(frozen=True, slots=True)
class Task:
    """One line of a tasks file."""

    prompt: str
    id: str | int | None = None
    """Unset, it is the task's place among the others, from 1."""
    model: str | None = None
    workspace: str | None = None
    """A folder to work in. Without one, the task has no file or shell tools."""
    system: str | None = None
    meta: Any = None
    """Any JSON, such as the expected answer. It is copied to the result, and no model sees it."""


@dataclass(frozen=True, slots=True)
class TaskError:
    """Why a task failed. Programs read `code`; people read `message`."""

    code: str
    message: str


@dataclass(frozen=True, slots=True)
class TaskResult:
    """One line of a results file."""

    id: str | int
    status: Literal["completed", "failed"]
    text: str
    """The last answer. In a failed task it may be empty or unfinished."""
    usage: Usage
    """Over all of the task's attempts."""
    session_id: str
    model: str
    cost: float | None = None
    """US dollars; `None` if a price or a token count is unknown."""
    error: TaskError | None = None
    meta: Any = None


@dataclass(slots=True)
class Tally:
    """How far a batch has come, with the results of earlier runs."""

    total: int = 0
    completed: int = 0
    failed: int = 0
    earlier: int = 0
    """How many of those results were in the file already."""
    usage: Usage = field(default_factory=Usage)
    cost: float = 0
    """US dollars, for the results whose cost is known."""
    unpriced: int = 0
    """How many results have no cost."""
    errors: dict[str, tuple[int, TaskResult]] = field(default_factory=dict)
    """By error code: how many failed so, and the first of them."""
    halted: dict[str, TaskError] = field(default_factory=dict)
    """Models that failed again and again, so that their other tasks were not started."""
    results: list[TaskResult] = field(default_factory=list, repr=False)
    """At the end of a batch that has no output file: its results, in the order of the tasks."""

    @property
    def left(self) -> int:
        """How many tasks have no result yet."""
        return self.total - self.completed - self.failed

    def add(self, result: TaskResult) -> None:
        """Count a result."""
        if result.error is None:
            self.completed += 1
        else:
            self.failed += 1
            count, first = self.errors.get(result.error.code, (0, result))
            self.errors[result.error.code] = count + 1, first
        self.usage += result.usage
        self.cost += result.cost or 0
        self.unpriced += result.cost is None
