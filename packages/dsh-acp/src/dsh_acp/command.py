"""`dsh acp`."""

import os
import stat
from contextlib import redirect_stdout
from functools import partial

import click
from dsh_cli import CommandError, boot_options, run_command, sandbox_option


@click.command()
@click.option("-m", "--model", metavar="PROVIDER/MODEL", help="The model of new sessions.")
@sandbox_option
@partial(boot_options, default="acp")
def acp(model: str | None, sandbox: str | None, patches: tuple[str, ...], profile: str) -> None:
    """Serve an editor over the Agent Client Protocol.

    The editor starts this command, and speaks to it on standard input and output.
    """
    if not all(stat.S_IFMT(os.fstat(fd).st_mode) in (stat.S_IFIFO, stat.S_IFSOCK) for fd in (0, 1)):
        raise CommandError("This command is for an editor to start: its input and output must be pipes.", 2)

    async def work() -> None:
        from acp import run_agent, stdio_streams
        from dsh_base import Harness

        from .server import Server

        with os.fdopen(os.dup(1), "w") as protocol, redirect_stdout(protocol):
            reader, writer = await stdio_streams(limit=1 << 20)
        # What a plugin or its child prints or reads must not be taken for the protocol.
        os.dup2(2, 1)
        os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
        async with Harness(patches, profile=profile) as harness:
            await run_agent(Server(harness.ctx, model, sandbox), writer, reader)  # type: ignore[arg-type]

    run_command(work)
