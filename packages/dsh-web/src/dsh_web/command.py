"""`dsh web`."""

import sys
import threading
from functools import partial

import click
from dsh_cli import boot_options, note, run_command, sandbox_option


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), metavar="N", help="By default 3080; 0 takes any free port.")
@click.option("--host", metavar="ADDRESS", help="The address to listen on; by default 127.0.0.1.")
@click.option("--no-open", is_flag=True, help="Do not open the browser.")
@sandbox_option
@partial(boot_options, default="web")
def web(
    port: int | None, host: str | None, no_open: bool, sandbox: str | None, patches: tuple[str, ...], profile: str
) -> None:
    """Serve the web UI for the current folder.

    It needs no key to start. Edits to patch files and local plugins take effect while it runs.
    """

    async def work() -> None:
        import anyio
        from dsh_base import Harness

        from .server import Web

        async with Harness(patches, profile=profile, watch=True) as harness:
            server = harness.ctx.get(Web) or (await harness.ctx.plugin(Web)).ctx[Web]
            async with server.serve(harness.ctx, host=host, port=port, sandbox=sandbox) as site:
                click.echo(site.url)
                note("dsh web is running. Whoever has that address can run commands as you. Ctrl-C stops it.")
                if not no_open:
                    threading.Thread(target=_browse, args=(site.launch_url,), daemon=True).start()
                await anyio.sleep_forever()

    run_command(work)


def _browse(url: str) -> None:
    import os
    import webbrowser

    # With no display, it would start a text browser in this terminal.
    if sys.platform != "linux" or any(map(os.environ.get, ("DISPLAY", "WAYLAND_DISPLAY", "BROWSER"))):
        webbrowser.open(url)
