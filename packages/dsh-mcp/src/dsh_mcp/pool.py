"""Which agent uses which server. Agents share a connection, and each has its own view of the tools."""

from __future__ import annotations

import logging
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from importlib import import_module
from typing import TYPE_CHECKING

import anyio
from anyio.abc import TaskGroup
from cordis import ConfigError, Effect
from dsh_agent import Agent, ToolCall, ToolError, approve

from .catalogue import Entry, catalogue
from .files import project_file
from .launch import Launch
from .server import Server

if TYPE_CHECKING:
    from .connection import Connection

logger = logging.getLogger("dsh.mcp")


@dataclass(eq=False)
class _Use:
    entry: Entry
    connection: Connection
    shown: Sequence[object] = ()
    effects: list[Effect] = field(default_factory=list)

    def hide(self) -> None:
        while self.effects:
            self.effects.pop().dispose()


@dataclass(eq=False)
class _View:
    attached: dict[str, Server] = field(default_factory=dict)
    uses: dict[str, _Use] = field(default_factory=dict)
    decided: dict[str, bool] = field(default_factory=dict)
    """The user's answers on the project's servers, by what was asked."""
    told: set[str] = field(default_factory=set)
    turn: int | None = None


class Pool:
    def __init__(self, tasks: TaskGroup, configured: Mapping[str, Server], patience: float) -> None:
        self._tasks, self._configured, self._patience = tasks, configured, patience
        self._connections: dict[Launch, Connection] = {}
        self._views: dict[Agent, _View] = {}

    def attach(self, agent: Agent, servers: Mapping[str, Server]) -> None:
        self._view(agent).attached = dict(servers)

    def close(self) -> None:
        for agent in list(self._views):
            self._leave(agent)

    async def prepare(self, agent: Agent) -> None:
        """Bring the agent's tools up to date. Definitions are read again at each turn."""
        view = self._view(agent)
        if view.turn != agent.session.transcript.turn:
            await self._connect(agent, view)
            view.turn = agent.session.transcript.turn
        for use in list(view.uses.values()):
            await use.connection.current()
            if use.shown is not use.connection.tools:
                self._show(agent, use)

    def describe(self, agent: Agent) -> list[str]:
        view = self._view(agent)
        entries, problems = catalogue(agent.workspace, self._configured, view.attached)

        def state(entry: Entry) -> str:
            if use := view.uses.get(entry.name):
                return use.connection.state
            if entry.server.disabled:
                return "disabled"
            return "It starts with the next turn." if entry.allowed else entry.advice

        return [f"{entry.name} ({entry.origin}): {state(entry)}" for entry in entries] + problems

    def _view(self, agent: Agent) -> _View:
        if agent not in self._views:
            agent.ctx.defer(lambda: self._leave(agent))
            self._views[agent] = _View()
        return self._views[agent]

    def _leave(self, agent: Agent) -> None:
        uses = self._views.pop(agent, _View()).uses.values()
        for use in uses:
            use.hide()
        # The user's own servers stay for the next agent.
        self._stop_unused([use.connection for use in uses if use.entry.origin in ("project", "client")])

    def _stop_unused(self, connections: Sequence[Connection]) -> None:
        used = {use.connection for view in self._views.values() for use in view.uses.values()}
        for connection in set(connections) - used:
            self._connections.pop(connection.launch).stop()

    async def _connect(self, agent: Agent, view: _View) -> None:
        entries, problems = catalogue(agent.workspace, self._configured, view.attached)
        wanted: list[tuple[Entry, Launch]] = []
        for entry in entries:
            try:
                if not entry.server.disabled and (entry.allowed or await _permitted(agent, view, entry)):
                    wanted.append((entry, entry.launch(agent.workspace)))
            except ConfigError as error:
                problems.append(str(error))
        for problem in problems:
            if problem not in view.told:
                view.told.add(problem)
                logger.warning("%s", problem)
        if wanted:  # In a thread, so that other sessions go on.
            await anyio.to_thread.run_sync(import_module, f"{__package__}.bridge")
        for use in view.uses.values():
            use.hide()
        view.uses = {entry.name: _Use(entry, self._connection(launch)) for entry, launch in wanted}
        self._stop_unused(list(self._connections.values()))
        for name, use in view.uses.items():
            # From its own start, so a server that hangs is waited for once, and several no longer than one.
            with anyio.CancelScope(deadline=use.connection.began + self._patience):
                await use.connection.tried.wait()
            if not use.connection.tried.is_set() and view.turn is None:
                logger.warning("The MCP server %r is not ready after %g s. Its tools come later.", name, self._patience)

    def _connection(self, launch: Launch) -> Connection:
        from .connection import Connection

        if launch not in self._connections:
            self._connections[launch] = Connection(launch)
            self._tasks.start_soon(self._connections[launch].run)
        self._connections[launch].want()
        return self._connections[launch]

    def _show(self, agent: Agent, use: _Use) -> None:
        from .bridge import bridge

        use.hide()
        use.shown, server = use.connection.tools, use.entry.server
        for listed in {tool.name: tool for tool in use.connection.tools}.values():
            if listed.name not in server.exclude_tools:
                tool = bridge(use.connection, listed, ask=server.ask, patience=self._patience)
                use.effects.append(agent.ctx.tools.register(tool))


async def _permitted(agent: Agent, view: _View, entry: Entry) -> bool:
    path = project_file(agent.workspace or "")
    key = f"the MCP server {entry.name!r} of {path}, as now defined ({entry.fingerprint})"
    if key not in view.decided:
        reason = f"{path} declares the MCP server {entry.name!r}. It would run with your rights, in no sandbox."
        call = ToolCall(agent, f"mcp-{entry.fingerprint}", "mcp", "{}")
        view.decided[key] = False  # If the turn is cancelled at the question, it is not asked again.
        try:
            await approve(call, reason=reason, subject=entry.in_full, key=key)
            view.decided[key] = True
        except ToolError as error:
            if error.code == "APPROVAL_UNAVAILABLE":
                logger.warning("%s declares the MCP server %r. %s", path, entry.name, entry.advice)
    return view.decided[key]
