"""Every server that is defined for a folder, and where each comes from."""

import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

from cordis import ConfigError

from .files import allowed_in, declared_in, fingerprint, project_file, user_file
from .launch import Launch, prepare
from .server import Server

Origin = Literal["project", "user", "config", "client"]


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    server: Server
    origin: Origin
    allowed: bool
    """False for a project's server, until `dsh mcp allow` has seen this very definition."""

    @property
    def advice(self) -> str:
        return f"To use it, run: dsh mcp allow {shlex.quote(self.name)}"

    def launch(self, workspace: str | None) -> Launch:
        local = self.origin in ("project", "client")
        return prepare(self.name, self.server, workspace, in_workspace=local, literal=self.origin == "client")


def catalogue(
    workspace: str | None, configured: Mapping[str, Server], attached: Mapping[str, Server]
) -> tuple[list[Entry], list[str]]:
    """The servers by name, and the problems. A project's server never takes the place of another."""
    user = declared_in(user_file())
    entries, problems = dict[str, Entry](), user.problems
    if workspace is not None:
        project = declared_in(project_file(workspace))
        problems += project.problems
        try:
            allowed = allowed_in(workspace) if project.servers else {}
        except ConfigError as error:
            allowed, problems = {}, [*problems, str(error)]
        for name, server in project.servers.items():
            entries[name] = Entry(name, server, "project", allowed.get(name) == fingerprint(server))
    trusted: dict[Origin, Mapping[str, Server]] = {"user": user.servers, "config": configured, "client": attached}
    for origin, servers in trusted.items():
        entries |= {name: Entry(name, server, origin, True) for name, server in servers.items()}
    return [entries[name] for name in sorted(entries)], problems
