"""`dsh batch`."""

from __future__ import annotations

import os
import sys
import time
from contextlib import ExitStack
from typing import TYPE_CHECKING

import click

from ..errors import CommandError
from ..options import boot_options, effort_option
from ..runner import run_command
from ..safe_text import note, one_line
from ..shell_completion import providers

if TYPE_CHECKING:
    from dsh_agent.tasks import Tally, TaskResult

_LINE_SECONDS = 10
"""Between two lines of progress, where there is no terminal for a bar."""


@click.command()
@click.argument("file", type=click.Path(readable=False, allow_dash=True))
@click.option("-m", "--model", metavar="PROVIDER/MODEL", shell_complete=providers, help="For the tasks that name none.")
@click.option("-o", "--output", type=click.Path(readable=False), help="The results; by default NAME.results.jsonl.")
@click.option(
    "-j",
    "--concurrency",
    type=click.IntRange(1, 100_000),
    metavar="N",
    default=8,
    show_default=True,
    help="Tasks in flight.",
)
@click.option("--retry-failed", is_flag=True, help="Go on with the tasks that failed in an earlier run.")
@effort_option
@boot_options
def batch(
    file: str,
    model: str | None,
    output: str | None,
    concurrency: int,
    retry_failed: bool,
    effort: str | None,
    patches: tuple[str, ...],
    profile: str,
) -> None:
    """Run many tasks, and write one result for each.

    Each line of FILE is like {"prompt": "Hello"}, and may have an id, model, workspace, system and meta.
    After an interruption, the same command does only what is left.
    """
    file = "/dev/stdin" if file == "-" else file
    if output == "-" or (output is None and file.startswith(("/dev/stdin", "/dev/fd/"))):
        raise CommandError("Name a file for the results with --output: a batch goes on from it.", 2)
    results = output or f"{os.path.splitext(file)[0]}.results.jsonl"

    async def work() -> None:
        from dsh_base import Harness

        async with Harness(patches, profile=profile) as harness:
            with _Report(results) as report:
                tally = await harness.batch(
                    file,
                    model,
                    output=results,
                    concurrency=concurrency,
                    retry_failed=retry_failed,
                    progress=report.show,
                    reasoning_effort=effort,
                )
        if tally.completed < tally.total:
            raise CommandError("", 1)

    run_command(work)


class _Report(ExitStack):
    """Progress on stderr, and a summary however the batch ends."""

    def __init__(self, output: str) -> None:
        super().__init__()
        self._output = output
        self._started = self._shown = time.monotonic()
        self._bar = sys.stderr.isatty() and os.environ.get("TERM") != "dumb"

    def show(self, tally: Tally, result: TaskResult | None) -> None:
        if result is None:
            self.callback(self._summarise, tally)
            if self._bar and tally.left:
                self._draw(tally)
            return
        if result.error is not None and tally.errors[result.error.code][1] is result:
            note(f"dsh: Task {one_line(str(result.id), 60)} failed: {one_line(result.error.message, 300)}")
        if not self._bar and time.monotonic() > self._shown + _LINE_SECONDS:
            self._shown = time.monotonic()
            note(_status(tally))

    def _draw(self, tally: Tally) -> None:
        from rich.console import Console
        from rich.live import Live
        from rich.progress_bar import ProgressBar
        from rich.table import Table
        from rich.text import Text

        def bar() -> Table:
            done, row = tally.total - tally.left, Table.grid(padding=(0, 1))
            fresh, seconds = done - tally.earlier, time.monotonic() - self._started
            eta = f", {_duration(seconds * tally.left / fresh)} left" if fresh else ""
            row.add_row(ProgressBar(tally.total, done, width=16), Text(_status(tally) + eta))
            return row

        self.enter_context(Live(console=Console(stderr=True), get_renderable=bar, transient=True))

    def _summarise(self, tally: Tally) -> None:
        from dsh_base import describe_usage

        counts = [f"{tally.completed:,} completed", f"{tally.failed:,} failed"]
        counts += [f"{tally.left:,} left"] if tally.left else []
        earlier = f" ({tally.earlier:,} from before)" if tally.earlier else ""
        note(f"Tasks    {', '.join(counts)}{earlier} in {_duration(time.monotonic() - self._started)}")
        note(f"Tokens   {describe_usage(tally.usage)}")
        note(f"Cost     {_cost(tally)}")
        for code, (count, first) in sorted(tally.errors.items(), key=lambda item: -item[1][0]):
            said = one_line(first.error.message if first.error else "", 300)
            note(f"Failed   {count:,} with {code}, such as task {one_line(str(first.id), 60)}: {said}")
        note(f"Results  {self._output}")
        if tally.left:
            for model, error in tally.halted.items():
                note(f"{model} kept failing with {error.code}, so its other tasks were not started.")
            note("Run the same command to go on.")
        elif tally.failed:
            note("To try the failed tasks again, add --retry-failed.")


def _status(tally: Tally) -> str:
    done = f"{tally.total - tally.left:,}/{tally.total:,}"
    cost = f"cost {_cost(tally)}" if tally.unpriced else _cost(tally)
    return f"{done}, {tally.failed:,} failed, {tally.usage.total_tokens:,} tokens, {cost}"


def _cost(tally: Tally) -> str:
    from dsh_base import describe_cost

    return describe_cost(None if tally.unpriced else tally.cost, tally.cost)


def _duration(seconds: float) -> str:
    minutes = int(seconds // 60)
    if not minutes:
        return f"{seconds:.1f} s" if seconds < 10 else f"{seconds:.0f} s"
    return f"{minutes // 60} h {minutes % 60} min" if minutes >= 60 else f"{minutes} min {int(seconds % 60)} s"
