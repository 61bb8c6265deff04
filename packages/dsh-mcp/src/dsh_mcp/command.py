"""`dsh mcp`."""

import json
import os
import re
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import IO, TYPE_CHECKING, Any

import click
from dsh_cli import CommandError, boot_options, note, plain, run_command

if TYPE_CHECKING:
    from .server import Server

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
        _store({name: {key: value for key, value in raw.items() if value}}, os.getcwd(), force=force)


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
        _store({name: server.revealed() for name, server in found.servers.items()}, folder, force=force)
    if found.problems or not found.servers:
        raise CommandError("\n".join(found.problems) or f"{where} has no servers.", 2)


def _store(servers: dict[str, dict[str, Any]], folder: str, *, force: bool) -> None:
    from .files import editing, read_server, servers_of, user_file

    with editing(user_file()) as document:
        table = servers_of(document, str(user_file()))
        for name, raw in servers.items():
            read_server(name, raw)
            # A relative path must go on meaning what it meant when it was written.
            words = [raw.get("cwd", ""), *raw.get("args", ()), *re.findall(r".*/.*", raw.get("command", ""))]
            relative = any(w and not os.path.isabs(w) and os.path.exists(os.path.join(folder, w)) for w in words)
            if relative and not raw.get("cwd", "").startswith(("~", "$")):
                raw["cwd"] = os.path.normpath(os.path.join(folder, raw.get("cwd", "")))
            if table.get(name, raw) != raw and not force:
                raise CommandError(f"There is already a server {name!r}. Use --force to replace it.", 2)
            table[name] = raw
    for name in servers:
        click.echo(plain(f"Added {name}."))


async def _configured(patches: tuple[str, ...], profile: str) -> "Mapping[str, Server]":
    """The servers on the row `mcp`. No plugin is started."""
    from cordis import open_context
    from cordis.loader import Loader
    from dsh_llm import home

    from .service import Mcp

    async with open_context() as ctx:
        loader = Loader(ctx, profile, home(), patches)
    if loader.problems:
        raise CommandError("\n".join(loader.problems), 2)
    row = loader.entries.get("mcp")
    config = row.plugin.validate(row.config) if row and row.plugin else None
    return config.servers if isinstance(config, Mcp.Config) else {}


@mcp.command("list")
@click.option("--json", "as_json", is_flag=True, help="Print a JSON array.")
@boot_options
def list_(as_json: bool, patches: tuple[str, ...], profile: str) -> None:
    """List your servers and this folder's. It starts none, and shows no argument, variable or header."""

    async def work() -> None:
        _list(await _configured(patches, profile), as_json=as_json)

    run_command(work)


def _list(configured: "Mapping[str, Server]", *, as_json: bool) -> None:
    from .catalogue import catalogue
    from .launch import summary

    entries, problems = catalogue(os.getcwd(), configured, {})
    rows = []
    for entry in entries:
        trust = "not allowed" if not entry.allowed else "asks" if entry.server.ask else "trusted"
        status = "disabled" if entry.server.disabled else trust
        rows.append({"name": entry.name, "from": entry.origin, "status": status, "server": summary(entry.server)})
    if as_json:
        click.echo(json.dumps(rows, indent=2))
    elif rows:
        widths = [max(len(row[key]) for row in rows) for key in rows[0]]
        click.echo(plain("\n".join("  ".join(map(str.ljust, row.values(), widths)).rstrip() for row in rows)))
    elif not problems:
        note("There are no MCP servers. Add one with `dsh mcp add`.")
    if problems:
        raise CommandError("\n".join(problems), 2)


@mcp.command()
@click.argument("names", nargs=-1)
@boot_options
def check(names: tuple[str, ...], patches: tuple[str, ...], profile: str) -> None:
    """Start each server, or those named, and show its tools or what is wrong."""

    async def work() -> None:
        from . import checking
        from .connection import START_SECONDS

        configured = await _configured(patches, profile)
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

    from .catalogue import project_entry
    from .files import allowed_file, declared_in, editing, project_file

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
    with _mistakes(), editing(allowed_file()) as allowed:
        allowed.setdefault(os.getcwd(), {})[name] = entry.fingerprint
    click.echo(plain(f"Allowed {name}."))


@mcp.command()
@click.argument("name")
def remove(name: str) -> None:
    """Remove a server of yours, or take back `allow` for one of this folder."""
    from cordis import suggest

    from .files import allowed_file, allowed_in, declared_in, editing, servers_of, user_file

    with _mistakes():
        if name in allowed_in(os.getcwd()) and name not in declared_in(user_file()).servers:
            with editing(allowed_file()) as allowed:
                allowed[os.getcwd()].pop(name, None)
            click.echo(plain(f"{name} is no longer allowed."))
            return
        with editing(user_file()) as document:
            table = servers_of(document, str(user_file()))
            if name not in table:
                raise CommandError(f"You have no server {name!r}.{suggest(name, table)}", 2)
            del table[name]
    click.echo(plain(f"Removed {name}."))
