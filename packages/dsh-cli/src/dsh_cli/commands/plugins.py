"""`dsh plugins`."""

import json
from typing import Any

import click

from ..errors import CommandError
from ..options import boot_options
from ..runner import run_command
from ..safe_text import table


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@boot_options
def plugins(as_json: bool, patches: tuple[str, ...], profile: str) -> None:
    """Show each plugin's state, and what it provides and needs.

    It starts all that it can, so it works on a tree that other commands refuse.
    """

    async def work() -> None:
        from cordis.loader import Loader, boot
        from dsh_llm import home

        async with boot(profile, home=home(), patches=patches, strict=False) as ctx:
            loader = ctx[Loader]
            found = loader.plugins()
        click.echo(json.dumps(found, indent=2) if as_json else _table(found))
        if loader.problems:
            raise CommandError("\n".join(loader.problems), 2)

    run_command(work)


def _table(found: list[dict[str, Any]]) -> str:
    rows = [["ID", "STATE", "PROVIDES", "INJECTS"]]
    for plugin in found:
        needs = [f"{key} (waiting)" if key in plugin["waits_for"] else key for key in plugin["injects"]]
        rows.append([plugin["id"], plugin["state"], ", ".join(plugin["provides"]), ", ".join(needs)])
        if plugin["state"] == "failed":
            rows.append(["", "", "", " ".join(plugin["problem"].split())])
    return table(rows)
