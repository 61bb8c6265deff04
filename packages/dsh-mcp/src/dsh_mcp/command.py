"""The arguments and output of `dsh mcp`. `dsh --help` loads this, so the rest is imported on use."""

import json
import os
import re
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import click
from dsh_cli import CommandError, boot_options, note, plain, run_command

_force = click.option("--force", is_flag=True, help="Replace a server of the same name.")


@click.group()
def mcp() -> None:
    """Give the agent the tools of MCP servers."""


@contextmanager
def _mistakes() -> Iterator[None]:
    from cordis import ConfigError

    try:
        yield
    except ConfigError as error:
        raise CommandError(str(error), 2) from None


@mcp.command()
@click.argument("name")
@click.argument("target", nargs=-1, required=True, metavar="URL | -- COMMAND...")
@click.option("-e", "--env", multiple=True, metavar="NAME[=VALUE]", help="A variable. NAME alone passes yours on.")
@click.option("-H", "--header", multiple=True, metavar="'NAME: VALUE'", help="A header, for a URL.")
@click.option("--cwd", type=click.Path(exists=True, file_okay=False, resolve_path=True), help="Where it runs.")
@click.option("--sse", is_flag=True, help="The URL speaks the older SSE transport.")
@click.option("--ask", is_flag=True, help="Approve each call of its tools.")
@_force
def add(
    name: str,
    target: tuple[str, ...],
    env: tuple[str, ...],
    header: tuple[str, ...],
    cwd: str | None,
    sse: bool,
    ask: bool,
    force: bool,
) -> None:
    """Add a server, for every folder.

    \b
    dsh mcp add time -- uvx mcp-server-time
    dsh mcp add docs https://example.com/mcp -H 'Authorization: Bearer ${DOCS_TOKEN}'
    """
    if not re.fullmatch(r"[A-Za-z0-9][\w.-]*", name, re.ASCII):
        raise CommandError("The first argument is a name for the server: letters, digits, _, . and -.", 2)
    variables = [item.partition("=") for item in env]
    if not all(re.fullmatch(r"[A-Za-z_]\w*", key) for key, _, _ in variables):
        raise CommandError("Write --env as NAME=VALUE, or as NAME alone.", 2)
    if not all(re.match(r"[\w-]+:", item) for item in header):
        raise CommandError("Write --header as 'NAME: VALUE'.", 2)
    raw: dict[str, Any] = {
        "url" if "://" in target[0] else "command": target[0],
        "args": list(target[1:]),
        "env": {key: value if equals else f"${{{key}}}" for key, equals, value in variables},
        "headers": {key: value.strip() for key, _, value in (item.partition(":") for item in header)},
        "cwd": cwd,
        "type": "sse" if sse else None,
        "ask": ask,
    }
    with _mistakes():
        _add({name: {key: value for key, value in raw.items() if value}}, os.getcwd(), force=force)


@mcp.command("import")
@click.argument("file", type=click.File("rb"))
@_force
def import_(file: IO[bytes], force: bool) -> None:
    """Add the servers of another client's `mcpServers` JSON. FILE may be -."""
    from .files import MAX_FILE_BYTES, declared, parse

    with _mistakes():
        where = getattr(file, "name", "<stdin>")
        found = declared(parse(file.read(MAX_FILE_BYTES + 1), where), where)
        folder = re.sub(r"/\.(vscode|cursor)$", "", os.path.dirname(os.path.abspath(where)))
        _add({name: server.revealed() for name, server in found.servers.items()}, folder, force=force)
    if found.problems or not found.servers:
        raise CommandError("\n".join(found.problems) or f"{where} has no servers.", 2)


def _add(servers: dict[str, dict[str, Any]], folder: str, *, force: bool) -> None:
    from . import store

    store.add(servers, folder, force=force)
    for name in servers:
        click.echo(plain(f"Added {name}."))


@mcp.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@boot_options
def list_(as_json: bool, patches: tuple[str, ...], profile: str) -> None:
    """List your servers and this folder's. It starts none, and shows no argument, variable or header."""

    async def work() -> None:
        from .listing import configured_servers, listing

        rows, problems = listing(os.getcwd(), await configured_servers(patches, profile))
        if as_json:
            click.echo(json.dumps(rows, indent=2))
        elif rows:
            widths = [max(len(row[key]) for row in rows) for key in rows[0]]
            click.echo(plain("\n".join("  ".join(map(str.ljust, row.values(), widths)).rstrip() for row in rows)))
        elif not problems:
            note("There are no MCP servers. Add one with `dsh mcp add`.")
        if problems:
            raise CommandError("\n".join(problems), 2)

    run_command(work)


@mcp.command()
@click.argument("names", nargs=-1)
@boot_options
def check(names: tuple[str, ...], patches: tuple[str, ...], profile: str) -> None:
    """Start each server, or those named, and show its tools or what is wrong."""

    async def work() -> None:
        from . import checking
        from .connection import START_SECONDS
        from .listing import configured_servers

        configured = await configured_servers(patches, profile)
        findings = await checking.check(os.getcwd(), configured, names, START_SECONDS, slow="problem")
        for finding in findings:
            click.echo(plain(f"{finding.subject.removeprefix('mcp ')}: {finding.message}"))
        if any(finding.status == "problem" for finding in findings):
            raise CommandError("Not every server works.")

    run_command(work)


@mcp.command()
@click.argument("name")
@click.option("-y", "--yes", is_flag=True, help="Do not ask.")
def allow(name: str, yes: bool) -> None:
    """Let a server in this folder's .mcp.json start, until its definition or a file that it names changes."""
    from cordis import suggest

    from . import store
    from .catalogue import project_entry
    from .files import declared_in, project_file

    found = declared_in(project_file(os.getcwd()))
    if name not in found.servers:
        missing = f"This folder has no .mcp.json with a server {name!r}.{suggest(name, found.servers)}"
        raise CommandError("\n".join(found.problems) or missing, 2)
    entry = project_entry(name, found.servers[name], os.getcwd(), {})
    click.echo(plain(entry.in_full))
    if not yes:
        if not sys.stdin.isatty():
            raise CommandError("There is no terminal to ask on. If you trust this, add --yes.", 2)
        click.confirm("Run this with your rights, in no sandbox, whenever dsh works here?", abort=True)
    with _mistakes():
        store.allow(name, os.getcwd(), entry.fingerprint)
    click.echo(plain(f"Allowed {name}."))


@mcp.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a server of yours, or take back `allow` for one of this folder."""
    from . import store

    with _mistakes():
        if store.disallow(name, os.getcwd()):
            click.echo(plain(f"{name} is no longer allowed."))
        else:
            store.remove(name)
            click.echo(plain(f"Removed {name}."))
