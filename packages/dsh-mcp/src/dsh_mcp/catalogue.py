"""Every server that is defined for a folder, and where each comes from."""

import hashlib
import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from typing import Literal

from cordis import ConfigError

from .files import allowed_in, declared_in, project_file, user_file
from .launch import Launch, in_full, prepare
from .scripts import scripts_of
from .server import Server

Origin = Literal["project", "user", "config", "client"]

_SHOWN_SCRIPTS = 10


@dataclass(frozen=True, slots=True)
class Entry:
    name: str
    server: Server
    origin: Origin
    allowed: bool
    """False for a project's server, until `dsh mcp allow` has seen its `fingerprint`."""
    scripts: Mapping[str, str] = field(default_factory=dict)
    """For a project's server, the project's files that it names, as they were when it was looked up."""

    @property
    def fingerprint(self) -> str:
        facts = json.dumps([self.server.revealed(), self.scripts], sort_keys=True)
        return hashlib.sha256(facts.encode()).hexdigest()[:32]

    @property
    def in_full(self) -> str:
        """What the user is asked to agree to."""
        names, more = list(self.scripts)[:_SHOWN_SCRIPTS], len(self.scripts) - _SHOWN_SCRIPTS
        files = f"It uses the project's {shlex.join(names)}{f' and {more:,} more files' * (more > 0)}, as now written."
        unchecked = ["What it loads in turn is not checked, and an agent can edit that."] if self.server.command else []
        return "\n".join([in_full(self.server), *[files] * bool(names), *unchecked])

    @property
    def advice(self) -> str:
        return f"To use it, run: dsh mcp allow {shlex.quote(self.name)}"

    def launch(self, workspace: str | None) -> Launch:
        local = self.origin in ("project", "client")
        launch = prepare(self.name, self.server, workspace, in_workspace=local, literal=self.origin == "client")
        if self.origin != "project" or workspace is None:
            return launch
        return replace(
            launch, fingerprint=self.fingerprint, unchanged=lambda: scripts_of(launch, workspace) == self.scripts
        )


def project_entry(name: str, server: Server, workspace: str, allowed: Mapping[str, str]) -> Entry:
    try:
        scripts = scripts_of(prepare(name, server, workspace, in_workspace=True), workspace)
    except ConfigError:  # Then it cannot start either, and says why.
        scripts = {}
    entry = Entry(name, server, "project", False, scripts)
    return replace(entry, allowed=allowed.get(name) == entry.fingerprint)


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
            entries[name] = project_entry(name, server, workspace, allowed)
    trusted: dict[Origin, Mapping[str, Server]] = {"user": user.servers, "config": configured, "client": attached}
    for origin, servers in trusted.items():
        entries |= {name: Entry(name, server, origin, True) for name, server in servers.items()}
    return [entries[name] for name in sorted(entries)], problems
