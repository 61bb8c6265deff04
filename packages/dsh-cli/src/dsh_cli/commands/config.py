"""`dsh config`."""

import json

import click

from ..errors import CommandError
from ..options import boot_options
from ..runner import run_command
from ..safe_text import plain


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print the rows as a JSON array.")
@click.option("--schema", is_flag=True, help="Print the JSON Schema of a patch file, for editors.")
@boot_options
def config(as_json: bool, schema: bool, patches: tuple[str, ...], profile: str) -> None:
    """Print the composed rows, and the layer that set each field.

    No plugin is started, and secrets are hidden.
    """

    async def work() -> None:
        from cordis import open_context
        from cordis.loader import Loader
        from dsh_llm import home

        async with open_context() as ctx:
            loader = Loader(ctx, profile, home(), patches)
        if schema:
            click.echo(json.dumps(loader.schema(), indent=2))
            return
        click.echo(json.dumps(loader.describe(), indent=2) if as_json else plain(loader.dump()))
        if loader.problems:
            raise CommandError("\n".join(loader.problems), 2)

    run_command(work)
