"""`ctx.mcp`. Until a server is defined it costs two looks at the disk for each turn, and imports nothing more."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator, Awaitable, Mapping
from dataclasses import replace
from typing import TYPE_CHECKING

import anyio
from cordis import Context, Next, PluginConfig, Service
from dsh_agent import AGENT_REQUEST, Agent, Command, Commands, Outcome, Tools
from dsh_llm import DOCTOR, Finding, GenerateOptions, home
from pydantic import NonNegativeFloat

from .server import Server

if TYPE_CHECKING:
    from .pool import Pool

_DOCTOR_SECONDS = 5


class Mcp(Service):
    key = "mcp"
    inject = (Tools,)

    class Config(PluginConfig):
        servers: Mapping[str, Server] = {}
        """Servers besides those of `dsh mcp add`, by name."""
        wait_seconds: NonNegativeFloat = 15
        """The longest that a request or a call waits for a server to start."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._config = config
        self._made: Pool | None = None
        ctx.on(AGENT_REQUEST, self._before_request)
        ctx.on(DOCTOR, self._examine)
        command = Command("mcp", "Show the MCP servers", self._describe)
        ctx.inject([Commands], lambda linked: linked[Commands].register(command))

    async def setup(self) -> AsyncIterator[None]:
        async with anyio.create_task_group() as self._tasks:  # One group, so that the servers end side by side.
            yield
            if self._made is not None:
                self._made.close()
            self._tasks.cancel_scope.cancel()

    def attach(self, agent: Agent, servers: Mapping[str, Mapping[str, object]]) -> None:
        """Give one agent these servers from its next turn on. They are trusted, and `${...}` in them is plain text."""
        from .files import read_server

        self._pool.attach(agent, {name: read_server(name, raw) for name, raw in servers.items()})

    @property
    def _pool(self) -> Pool:
        if self._made is None:
            from .pool import Pool

            self._made = Pool(self._tasks, self._config.servers, self._config.wait_seconds)
        return self._made

    def _in_use(self, workspace: str | None) -> bool:
        paths = [str(home() / "mcp.json"), *([os.path.join(workspace, ".mcp.json")] if workspace else [])]
        return bool(self._made or self._config.servers) or any(map(os.path.exists, paths))

    async def _before_request(
        self, agent: Agent, options: GenerateOptions, next: Next[Awaitable[GenerateOptions]]
    ) -> GenerateOptions:
        top = agent.lineage[-1]  # A subagent has its parent's servers, and no others.
        if self._made is None and (agent.session.transcript.step > 1 or not self._in_use(top.workspace)):
            return await next()
        if agent is top:
            await self._pool.prepare(agent)
        others = [tool for tool in options.tools if not tool.name.startswith("mcp__")]
        ours = [tool for tool in self.ctx[Tools].schemas(agent) if tool.name.startswith("mcp__")]
        return await next(agent, replace(options, tools=sorted(others + ours, key=lambda tool: tool.name)))

    async def _describe(self, agent: Agent, argument: str) -> Outcome:
        return Outcome("\n".join(self._pool.describe(agent)) or "There are no MCP servers. Add one with `dsh mcp add`.")

    async def _examine(self, findings: list[Finding]) -> None:
        if self._in_use(folder := os.getcwd()):
            from .checking import check

            findings += await check(folder, self._config.servers, (), _DOCTOR_SECONDS, slow="note")
