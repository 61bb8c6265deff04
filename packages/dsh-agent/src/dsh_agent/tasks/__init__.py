"""Many independent tasks: what one is, and the seam behind which they run. Nothing imports this at start-up."""

from .local import LocalRunner
from .runner import Job, TaskRunner, is_over, logged_result
from .task import Tally, Task, TaskError, TaskResult

__all__ = ["Job", "LocalRunner", "Tally", "Task", "TaskError", "TaskResult", "TaskRunner", "is_over", "logged_result"]
