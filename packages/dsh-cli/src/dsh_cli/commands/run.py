"""`dsh run`."""

import os
import stat
import sys
import threading

import click

from ..completing import providers
from ..running import CommandError, boot_options, run_command
from ..terminal import note

MAX_INPUT_BYTES = 32 << 20


@click.command()
@click.argument("prompt", nargs=-1)
@click.option(
    "-m",
    "--model",
    metavar="PROVIDER/MODEL",
    shell_complete=providers,
    help="A provider alone means its default model.",
)
@click.option("--effort", help="Reasoning effort; `dsh models` lists each model's.")
@click.option("--session", metavar="ID", help="Go on with this session.")
@click.option("--json", "as_json", is_flag=True, help="Print events as JSON lines, then the result.")
@boot_options
def run(
    prompt: tuple[str, ...],
    model: str | None,
    effort: str | None,
    session: str | None,
    as_json: bool,
    patches: tuple[str, ...],
    profile: str,
) -> None:
    """Run one turn in the current folder.

    The answer streams to stdout, and progress goes to stderr. Piped input is added to PROMPT.
    """

    text = _full_prompt(prompt)

    async def work() -> None:
        from dsh_base import Harness

        from ..headless import Headless

        async with Harness(patches, profile=profile) as harness:
            headless = harness.ctx.get(Headless) or (await harness.ctx.plugin(Headless)).ctx[Headless]
            agent = await harness.agent(model, workspace=".", session=session, reasoning_effort=effort)
            await headless.run(agent, text, as_json=as_json)

    run_command(work)


def _full_prompt(words: tuple[str, ...]) -> str:
    typed = "" if words == ("-",) else " ".join(words)
    try:
        piped = _read_input() if words == ("-",) or _has_input(needed=not typed) else ""
    except KeyboardInterrupt:
        sys.exit(130)
    text = "\n\n".join(part for part in (typed, piped) if part.strip())
    if not text:
        raise CommandError('There is no prompt. Give one, as in dsh run "Hello", or pipe it in.', 2)
    return text


def _has_input(*, needed: bool) -> bool:
    if sys.stdin is None or sys.stdin.isatty():
        return False
    mode = os.fstat(sys.stdin.fileno()).st_mode
    return needed or stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _read_input() -> str:
    waiting = threading.Timer(
        2, note, ["dsh: Waiting for the end of standard input. If there is none, add </dev/null."]
    )
    waiting.start()
    try:
        data = sys.stdin.buffer.read(MAX_INPUT_BYTES + 1)
    finally:
        waiting.cancel()
    if len(data) > MAX_INPUT_BYTES:
        raise CommandError(f"The piped input is over the limit of {MAX_INPUT_BYTES >> 20} MiB.", 2)
    try:
        return data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError as error:
        raise CommandError(f"The piped input is not UTF-8 text (byte {error.start}).", 2) from None
