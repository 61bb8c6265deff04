"""Each agent's boundary and temp folder."""

import os
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path
from weakref import WeakKeyDictionary

import anyio
from cordis import Context
from cordis.loader import Loader
from dsh_agent import Agent, ToolError
from dsh_llm import home

from .boundary import Boundary
from .fs import FileSystem
from .subprocess import Subprocess


@dataclass(slots=True)
class _State:
    temp: str | None = None
    boundary: tuple[int, Boundary] | None = None
    making_temp: anyio.Lock = field(default_factory=anyio.Lock)


class Places:
    def __init__(self, ctx: Context, hide: Sequence[str]) -> None:
        self._ctx = ctx
        self._hide = hide
        self._states: WeakKeyDictionary[Agent, _State] = WeakKeyDictionary()

    async def boundary(self, agent: Agent) -> Boundary:
        """The agent's workspace and the machine's secrets, looked up once a turn."""
        state, turn, root = self._state(agent), agent.session.transcript.turn, agent.workspace
        if root is None:
            raise ToolError("This agent has no workspace.", "FS_DENIED")
        if state.boundary is None or state.boundary[0] != turn:
            sources = _own_files(self._ctx.get(Loader))
            secrets, env = [str(home())], _own_env()
            secrets += [await self._ctx[FileSystem].resolve(path, root) for path in self._hide]
            drawn = await self._ctx[FileSystem].in_thread(lambda disk: Boundary.draw(disk, root, secrets, sources, env))
            state.boundary = turn, drawn
        return state.boundary[1]

    async def temp(self, agent: Agent) -> str:
        """The agent's private temp folder. It is made on first use, and removed when the agent closes."""
        state, subprocess = self._state(agent), self._ctx[Subprocess]
        async with state.making_temp:
            if state.temp is None:
                made = await subprocess.run(["/bin/sh", "-c", 'mktemp -d "${TMPDIR:-/tmp}/dsh-XXXXXXXXXX"'])
                if made.status:
                    raise OSError(f"no temp folder can be made: {made.stderr.decode('utf-8', 'replace').strip()}")
                state.temp = await self._ctx[FileSystem].resolve(os.fsdecode(made.stdout).removesuffix("\n"), "/")
                remove = ["/bin/sh", "-c", 'rm -rf "$1" || { chmod -R u+rwx "$1"; rm -rf "$1"; }', "sh", state.temp]
                agent.ctx.defer(lambda: subprocess.run(remove))
            return state.temp

    def temp_if_made(self, agent: Agent) -> str | None:
        return self._state(agent).temp

    def _state(self, agent: Agent) -> _State:
        if agent not in self._states:
            self._states[agent] = _State()
        return self._states[agent]


def _own_env() -> list[str]:
    """Where dsh looks for keys, apart from its home."""
    return [os.path.abspath(".env")] if os.path.isfile(".env") else []


def _own_files(loader: Loader | None) -> list[str]:
    """Patches and local plugins. dsh would load a change to one, and run it unconfined."""
    if loader is None:
        return []
    origins = {origin for row in loader.rows for origin in (row.origin, *row.set_by.values())}
    patches = {origin.folder / Path(origin.layer).name for origin in origins if origin.folder}
    plugins = {part for entry in loader.entries.values() for part in entry.code if isinstance(part, Path)}
    return [os.path.abspath(path) for path in patches | plugins]
