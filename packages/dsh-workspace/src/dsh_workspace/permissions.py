"""`ctx.permissions`: how far each agent may go without asking."""

from typing import Literal, get_args
from weakref import WeakKeyDictionary

from cordis import Context, Parallel, PluginConfig, Service, suggest
from dsh_agent import Agent, AgentError

from .fs import FileSystem
from .places import Places
from .subprocess import Subprocess

Mode = Literal["read-only", "workspace-write", "danger-full-access"]

SANDBOX_MODES: tuple[Mode, ...] = get_args(Mode)
"""From the narrowest to the widest."""

MODE_CHANGED: Parallel[()] = Parallel("sandbox/mode-changed")


class Permissions(Service):
    """`ctx.permissions`: each agent's sandbox mode."""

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
        self._chosen: WeakKeyDictionary[Agent, Mode] = WeakKeyDictionary()
        self._places = Places(ctx, config.hide)

    def mode(self, agent: Agent) -> Mode:
        """An agent's mode, which is never wider than its parent's.

        A mode from an earlier run can narrow the configured one, but not widen it.
        """
        chosen, parent = self._chosen.get(agent), agent.parent
        limits = [self.mode(parent)] if parent else [] if chosen else [self._config.mode]
        logged = agent.session.transcript.latest.get("sandbox/mode")
        if own := chosen or (logged.data["mode"] if logged else None):
            limits.append(own)
        return min(limits, key=SANDBOX_MODES.index)

    async def set_mode(self, agent: Agent, mode: str) -> None:
        """Change it from the next call on. Programs that run with more rights than it gives are ended."""
        if mode not in SANDBOX_MODES:
            raise AgentError(f"There is no sandbox mode {mode!r}.{suggest(mode, SANDBOX_MODES)}", "INVALID_MODE")
        self._chosen[agent] = mode
        await self.ctx.parallel(MODE_CHANGED)
        if agent.session.length:  # Else it waits for the first turn, so that no empty session is stored.
            await self.log_mode(agent)

    async def log_mode(self, agent: Agent) -> None:
        """Log the chosen mode, unless it is the last one logged. The row `workspace-prompt` does so at each turn."""
        chosen, logged = self._chosen.get(agent), agent.session.transcript.latest.get("sandbox/mode")
        if chosen and (logged is None or logged.data["mode"] != chosen):
            async with agent.session.writing():
                agent.session.append("sandbox/mode", mode=chosen)


def places_of(permissions: Permissions) -> Places:
    """For this package's tools alone."""
    return permissions._places
