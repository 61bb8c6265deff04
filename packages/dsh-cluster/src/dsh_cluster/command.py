"""`dsh worker`."""

from __future__ import annotations

from typing import TYPE_CHECKING

import click
from dsh_cli import CommandError, boot_options, note, run_command

if TYPE_CHECKING:
    from dsh_agent.tasks import TaskResult


@click.command()
@click.option(
    "-j",
    "--concurrency",
    type=click.IntRange(1, 100_000),
    metavar="N",
    default=16,
    show_default=True,
    help="The most tasks that this worker runs at once.",
)
@click.option(
    "--grace",
    type=click.FloatRange(0, 86_400),
    metavar="SECONDS",
    default=20,
    show_default=True,
    help="After Ctrl-C or SIGTERM, how long running tasks may take before they go to other workers.",
)
@boot_options
def worker(concurrency: int, grace: float, patches: tuple[str, ...], profile: str) -> None:
    """Run the tasks of `dsh batch` for a cluster.

    It uses this machine's keys, plugins and workspaces, and runs until it is stopped.
    """

    async def work() -> None:
        from dsh_agent.tasks import TaskRunner
        from dsh_base import Harness

        from .temporal.runner import TemporalRunner

        async with Harness(patches, profile=profile) as harness:
            runner = harness.ctx.get(TaskRunner)
            if not isinstance(runner, TemporalRunner):
                raise CommandError("No row is a task-runner-temporal. Give the cluster's patch with --patch.", 2)
            from .temporal.worker import serve

            where = f"the queue {runner.config.task_queue!r} at {runner.config.address}"
            await serve(
                harness.ctx,
                runner,
                concurrency=concurrency,
                grace=grace,
                ready=lambda: note(f"Serving {where}, {concurrency:,} tasks at a time."),
                report=_report,
            )

    run_command(work)


def _report(result: TaskResult) -> None:
    note(f"{result.session_id} {f'failed with {result.error.code}' if result.error else 'completed'}")
