"""Keep so many tasks in flight until none is left."""

import gc
import os
from collections.abc import Callable, Mapping, Sequence
from contextlib import ExitStack, closing
from typing import Any

import anyio
from cordis import Context
from dsh_agent import Tool
from dsh_agent.tasks import Job, Tally, TaskResult, TaskRunner

from .breaker import NOT_THE_TASK, Breaker
from .plan import Entry, Plan
from .reading import Tasks, invalid
from .results import new_batch, of_task, open_results

_YOUNG_OBJECTS = 20_000


async def run_batch(
    ctx: Context,
    runner: TaskRunner,
    tasks: Tasks,
    *,
    model: str | None,
    output: str | os.PathLike[str] | None,
    concurrency: int,
    retry_failed: bool,
    tools: Sequence[Tool],
    settings: Mapping[str, Any],
    progress: Callable[[Tally, TaskResult | None], object] | None,
) -> Tally:
    if concurrency < 1:
        raise invalid(f"The concurrency must be at least 1, not {concurrency}.")

    def again(result: TaskResult) -> bool:
        return result.error is not None and (retry_failed or result.error.code in NOT_THE_TASK)

    async def work() -> None:
        for entry in left:
            if await breaker.admit(entry):
                result = of_task(await runner.run(_job(batch, entry, settings, retry_failed), tools), entry)
                if results is None:
                    kept[entry.line] = result
                else:
                    results.add(result)
                tally.add(result)
                breaker.see(entry, result.error)
                if progress is not None:
                    progress(tally, result)

    with ExitStack() as exit:
        plan = exit.enter_context(closing(Plan(ctx, runner, model, settings)))
        await plan.load(tasks)
        tally, kept = Tally(plan.total), dict[int, TaskResult]()
        results = None if output is None else exit.enter_context(open_results(output, plan, tally, again))
        batch, left, breaker = results.batch if results else new_batch(), plan.left(), Breaker(tally)
        if progress is not None:
            progress(tally, None)
        _collect_less_often(exit, min(concurrency, tally.left))
        try:
            async with anyio.create_task_group() as workers:
                for _ in range(min(concurrency, tally.left)):
                    workers.start_soon(work)
        except ExceptionGroup as group:
            raise group.exceptions[0] from None  # The store or the disk failed, for all of them alike.
    tally.results = [kept[line] for line in sorted(kept)]
    return tally


def _collect_less_often(exit: ExitStack, tasks: int) -> None:
    """At Python's default, hundreds of tasks in flight spend a sixth of their time being scanned for cycles."""
    usual = gc.get_threshold()
    if 0 < usual[0] < _YOUNG_OBJECTS and tasks > 1:
        gc.set_threshold(_YOUNG_OBJECTS, 5, 3)  # Or the remains of finished tasks would pile up in the old generation.
        exit.callback(gc.set_threshold, *usual)


def _job(batch: str, entry: Entry, settings: Mapping[str, Any], past_limits: bool) -> Job:
    task = entry.task
    chosen = {**settings, "system": task.system}
    return Job(entry.id, f"{batch}-{entry.key}", task.prompt, task.model or "", task.workspace, chosen, past_limits)
