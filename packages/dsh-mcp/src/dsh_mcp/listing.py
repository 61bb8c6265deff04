"""The servers that a session would have, found without starting a plugin or a server."""

from collections.abc import Mapping

from cordis import ConfigError, open_context
from cordis.loader import Loader
from dsh_llm import home

from .catalogue import catalogue
from .launch import summary
from .server import Server
from .service import Mcp


async def configured_servers(patches: tuple[str, ...], profile: str) -> Mapping[str, Server]:
    """Those on the row `mcp`."""
    async with open_context() as ctx:
        loader = Loader(ctx, profile, home(), patches)
    if loader.problems:
        raise ConfigError("\n".join(loader.problems))
    row = loader.entries.get("mcp")
    config = row.plugin.validate(row.config) if row and row.plugin else None
    return config.servers if isinstance(config, Mcp.Config) else {}


def listing(folder: str, configured: Mapping[str, Server]) -> tuple[list[dict[str, str]], list[str]]:
    """A row for each server, with none of its secrets; and the problems."""
    entries, problems = catalogue(folder, configured, {})
    rows = []
    for entry in entries:
        trust = "not allowed" if not entry.allowed else "asks" if entry.server.ask else "trusted"
        status = "disabled" if entry.server.disabled else trust
        rows.append({"name": entry.name, "from": entry.origin, "status": status, "server": summary(entry.server)})
    return rows, problems
