"""`dsh plugins`."""

from __future__ import annotations

import json
from typing import TYPE_CHECKING, Any

import click

from ..errors import CommandError
from ..options import boot_options
from ..runner import run_command
from ..safe_text import table

if TYPE_CHECKING:
    from cordis.loader import Entry, Row


@click.command()
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@boot_options
def plugins(as_json: bool, patches: tuple[str, ...], profile: str) -> None:
    """Show each plugin's state, what it provides and what it waits for.

    It starts all that it can, so it works on a tree that other commands refuse.
    """

    async def work() -> None:
        from cordis.loader import Loader, boot
        from dsh_llm import home

        async with boot(profile, home=home(), patches=patches, strict=False) as ctx:
            loader = ctx[Loader]
            found = [_describe(row, loader.entries.get(row.id)) for row in loader.rows if row.is_plugin]
        click.echo(json.dumps(found, indent=2) if as_json else _table(found))
        if loader.problems:
            raise CommandError("\n".join(loader.problems), 2)

    run_command(work)


def _describe(row: Row, entry: Entry | None) -> dict[str, Any]:
    fiber = entry.fiber if entry else None
    return {
        "id": row.id,
        "name": row.name,
        "state": fiber.state if fiber else "failed" if entry else "disabled",
        "provides": fiber.provides if fiber else [],
        "injects": entry.inject if entry else [],
        "waits_for": fiber.missing if fiber else [],
        "problem": entry.problem if entry else None,
    }


def _table(found: list[dict[str, Any]]) -> str:
    rows = [["ID", "STATE", "PROVIDES", "INJECTS"]]
    for plugin in found:
        needs = [f"{key} (waiting)" if key in plugin["waits_for"] else key for key in plugin["injects"]]
        rows.append([plugin["id"], plugin["state"], ", ".join(plugin["provides"]), ", ".join(needs)])
        if plugin["state"] == "failed":
            rows.append(["", "", "", " ".join(plugin["problem"].split())])
    return table(rows)
