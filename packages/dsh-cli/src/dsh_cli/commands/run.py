"""`dsh run`."""

from __future__ import annotations

import os
import stat
import sys
import threading
from typing import TYPE_CHECKING, Any

import click

from ..errors import CommandError
from ..options import Choice, agent_options, boot_options
from ..runner import run_command
from ..safe_text import note

if TYPE_CHECKING:
    from dsh_agent import Prompt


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
    """
    choice = Choice(**chosen)
    try:
        parts = _full_prompt(prompt, files)
    except KeyboardInterrupt:
        sys.exit(130)

    async def work() -> None:
        from dsh_base import Harness

        from ..headless.plugin import Headless

        async with Harness(patches, profile=profile) as harness:
            headless = harness.ctx.get(Headless) or (await harness.ctx.plugin(Headless)).ctx[Headless]
            await headless.run(await choice.agent(harness), *parts, as_json=as_json)

    run_command(work)


def _full_prompt(words: tuple[str, ...], files: tuple[str, ...]) -> list[Prompt]:
    from ..attachments import MAX_BYTES, attach, decode

    attached = list(map(attach, files))
    typed = "" if words == ("-",) else " ".join(words)
    reads = words == ("-",) or _has_input(needed=not typed and not files)
    given = [typed, decode(_read_input(MAX_BYTES + 1), "The piped input") if reads else ""]
    text = "\n\n".join(part for part in given if isinstance(part, str) and part.strip())
    parts: list[Prompt] = [*filter(None, [text]), *(part for part in given if not isinstance(part, str)), *attached]
    if not parts:
        raise CommandError('There is no prompt. Give one, as in dsh run "Hello", or pipe it in.', 2)
    return parts


def _has_input(*, needed: bool) -> bool:
    if sys.stdin is None or sys.stdin.isatty():
        return False
    mode = os.fstat(sys.stdin.fileno()).st_mode
    return needed or stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _read_input(most: int) -> bytes:
    waiting = threading.Timer(
        2, note, ["dsh: Waiting for the end of standard input. If there is none, add </dev/null."]
    )
    waiting.start()
    try:
        return sys.stdin.buffer.read(most)
    finally:
        waiting.cancel()
