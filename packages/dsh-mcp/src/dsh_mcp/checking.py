"""Start servers once, to see that they work."""

from collections.abc import Collection, Mapping
from typing import Literal

import anyio
from cordis import ConfigError, suggest
from dsh_llm import Finding

from .catalogue import Entry, catalogue
from .server import Server


async def check(
    folder: str,
    configured: Mapping[str, Server],
    only: Collection[str],
    seconds: float,
    slow: Literal["note", "problem"],
) -> list[Finding]:
    entries, problems = catalogue(folder, configured, {})
    known = [entry.name for entry in entries]
    for name in set(only) - set(known):
        raise ConfigError(" ".join([f"There is no MCP server {name!r}.{suggest(name, known)}", *problems]))
    findings = [Finding("problem", "mcp", problem) for problem in problems]

    async def examine(entry: Entry) -> None:
        try:
            status, message = await _try(entry, folder, seconds)
        except ConfigError as error:
            status, message = "problem", str(error)
        findings.append(Finding(status or slow, f"mcp {entry.name}", message))

    async with anyio.create_task_group() as tasks:
        for entry in entries:
            if not only or entry.name in only:
                tasks.start_soon(examine, entry)
    return sorted(findings, key=lambda finding: finding.subject)


async def _try(entry: Entry, folder: str, seconds: float) -> tuple[Literal["ok", "note", "problem"] | None, str]:
    if entry.server.disabled:
        return "note", "It is disabled."
    if not entry.allowed:
        return "note", f"This project declares it. {entry.advice}"
    from .connection import Connection

    connection = Connection(entry.launch(folder), quiet=True)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(connection.run)
        with anyio.move_on_after(seconds):
            await connection.tried.wait()
        tried, problem, state = connection.tried.is_set(), connection.problem, connection.state
        connection.stop()
    if not tried:
        return None, f"It was not ready in {seconds:g} s."
    return ("problem", problem) if problem else ("ok", f"{state}: {', '.join(tool.name for tool in connection.tools)}")
