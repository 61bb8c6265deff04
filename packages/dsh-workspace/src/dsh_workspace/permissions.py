"""`ctx.permissions`: how far each agent may go without asking."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, get_args
from weakref import WeakKeyDictionary

import anyio
from cordis import Context, Parallel, PluginConfig, Service, suggest
from cordis.loader import Loader
from dsh_agent import Agent, AgentError, ToolError
from dsh_llm import home

from .boundary import Boundary
from .fs import FileSystem
from .subprocess import Subprocess

Mode = Literal["read-only", "workspace-write", "danger-full-access"]

SANDBOX_MODES: tuple[Mode, ...] = get_args(Mode)
"""From the narrowest to the widest."""

MODE_CHANGED: Parallel[()] = Parallel("sandbox/mode-changed")


@dataclass(slots=True)
class _State:
    chosen: Mode | None = None
    temp: str | None = None
    boundary: tuple[int, Boundary] | None = None
    making_temp: anyio.Lock = field(default_factory=anyio.Lock)


class Permissions(Service):
    key = "permissions"
    inject = (FileSystem, Subprocess)

    class Config(PluginConfig):
        mode: Mode = "workspace-write"
        """What commands and file tools may do without approval."""
        hide: tuple[str, ...] = ()
        """More files and folders to keep secret. A relative path starts in the workspace."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._config = config
        self._states: WeakKeyDictionary[Agent, _State] = WeakKeyDictionary()

    def mode(self, agent: Agent) -> Mode:
        """Never wider than its parent's. A mode from an earlier run can narrow the configured one, but not widen it."""
        chosen, parent = self._state(agent).chosen, agent.parent
        limits = [self.mode(parent)] if parent else [] if chosen else [self._config.mode]
        logged = agent.session.transcript.latest.get("sandbox/mode")
        if own := chosen or (logged.data["mode"] if logged else None):
            limits.append(own)
        return min(limits, key=SANDBOX_MODES.index)

    async def set_mode(self, agent: Agent, mode: str) -> None:
        """It holds from the next call on. Programs that run with more rights than it gives are ended."""
        if mode not in SANDBOX_MODES:
            raise AgentError(f"There is no sandbox mode {mode!r}.{suggest(mode, SANDBOX_MODES)}", "INVALID_MODE")
        self._state(agent).chosen = mode
        await self.ctx.parallel(MODE_CHANGED)
        if agent.session.length:  # Else it waits for the first turn, so that no empty session is stored.
            await self.log_mode(agent)

    async def log_mode(self, agent: Agent) -> None:
        """Log the chosen mode, unless the log already ends with it."""
        chosen, logged = self._state(agent).chosen, agent.session.transcript.latest.get("sandbox/mode")
        if chosen and (logged is None or logged.data["mode"] != chosen):
            async with agent.session.writing():
                agent.session.append("sandbox/mode", mode=chosen)

    async def boundary(self, agent: Agent) -> Boundary:
        """The agent's workspace and the machine's secrets, looked up once a turn."""
        state, turn, root = self._state(agent), agent.session.transcript.turn, agent.workspace
        if root is None:
            raise ToolError("This agent has no workspace.", "FS_DENIED")
        if state.boundary is None or state.boundary[0] != turn:
            sources = _own_files(self.ctx.get(Loader))
            secrets = _own_secrets()
            secrets += [await self.ctx[FileSystem].resolve(path, root) for path in self._config.hide]
            drawn = await self.ctx[FileSystem].in_thread(lambda disk: Boundary.draw(disk, root, secrets, sources))
            state.boundary = turn, drawn
        return state.boundary[1]

    async def temp(self, agent: Agent) -> str:
        """The agent's private temp folder. It is made on first use, and removed when the agent closes."""
        state, subprocess = self._state(agent), self.ctx[Subprocess]
        async with state.making_temp:
            if state.temp is None:
                made = await subprocess.run(["/bin/sh", "-c", 'mktemp -d "${TMPDIR:-/tmp}/dsh-XXXXXXXXXX"'])
                if made.status:
                    raise OSError(f"no temp folder can be made: {made.stderr.decode('utf-8', 'replace').strip()}")
                state.temp = await self.ctx[FileSystem].resolve(os.fsdecode(made.stdout).removesuffix("\n"), "/")
                remove = ["/bin/sh", "-c", 'rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }', "sh", state.temp]
                agent.ctx.defer(lambda: subprocess.run(remove))
            return state.temp

    def temp_if_made(self, agent: Agent) -> str | None:
        return self._state(agent).temp

    def _state(self, agent: Agent) -> _State:
        if agent not in self._states:
            self._states[agent] = _State()
        return self._states[agent]


def _own_secrets() -> list[str]:
    """Where dsh keeps keys and sessions."""
    return [str(home()), *([os.path.abspath(".env")] if os.path.isfile(".env") else [])]


def _own_files(loader: Loader | None) -> list[str]:
    """Patches and local plugins. dsh would load a change to one, and run it unconfined."""
    if loader is None:
        return []
    origins = {origin for row in loader.rows for origin in (row.origin, *row.set_by.values())}
    patches = {origin.folder / Path(origin.layer).name for origin in origins if origin.folder}
    plugins = {part for entry in loader.entries.values() for part in entry.code if isinstance(part, Path)}
    return [os.path.abspath(path) for path in patches | plugins]
