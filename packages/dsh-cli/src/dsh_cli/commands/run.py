"""`dsh run`."""

import sys
from typing import Any

import click

from ..options import Choice, agent_options, boot_options
from ..runner import run_command


@click.command()
@click.argument("prompt", nargs=-1)
@click.option(
    "-a",
    "--attach",
    "files",
    type=click.Path(readable=False),
    metavar="FILE",
    multiple=True,
    help="Send a text file or an image along; repeatable.",
)
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON lines, then the result.")
@agent_options
@boot_options
def run(
    prompt: tuple[str, ...],
    files: tuple[str, ...],
    as_json: bool,
    patches: tuple[str, ...],
    profile: str,
    **chosen: Any,
) -> None:
    """Run one turn in the current folder.

    The answer streams to stdout, and progress goes to stderr. Piped input is added to PROMPT.
    A PROMPT such as "/review src" runs that skill or slash command.
    """
    choice = Choice(**chosen)
    try:
        from ..headless.prompt import Given

        given = Given.read(prompt, files)
    except KeyboardInterrupt:
        sys.exit(130)

    async def work() -> None:
        from dsh_base import Harness

        from ..headless.plugin import Headless

        async with Harness(patches, profile=profile) as harness:
            headless = harness.ctx.get(Headless) or (await harness.ctx.plugin(Headless)).ctx[Headless]
            await headless.run(await choice.agent(harness), given, as_json=as_json)

    run_command(work)
