"""`ctx.agents`: makes agents."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Unpack, cast

import anyio
from cordis import Service, suggest
from dsh_llm import Llm

from .agent import Agent, ModelSettings
from .default_model import DefaultModel
from .errors import AgentError
from .hooks import AgentLoop
from .prompt import PERSONA, SystemPrompt
from .session.service import Sessions
from .tools.service import Tools
from .tools.tool import Tool

if TYPE_CHECKING:
    from .context import AgentContext


class AgentOptions(ModelSettings, total=False):
    """The keywords of `harness.agent`."""

    tools: Iterable[Tool | Callable[..., object]]
    """Typed functions that only this agent can call."""
    system: str | None
    """The system prompt's first section, in place of the configured persona."""
    workspace: str | os.PathLike[str] | None
    """A folder to work in, which gives the agent the file tools."""
    session: str | None
    """The id of a session to go on with."""


class Agents(Service):
    key = "agents"
    inject = (Llm, Sessions, Tools, SystemPrompt, AgentLoop, DefaultModel)

    async def create(self, model: str | None = None, **options: Unpack[AgentOptions]) -> Agent:
        """An agent that lasts until it is closed or the caller unloads.

        Without `model`, a resumed session keeps its own and a new one gets the default.
        """
        for name in options.keys() - AgentOptions.__optional_keys__:
            raise TypeError(f"An agent has no option {name!r}.{suggest(name, AgentOptions.__optional_keys__)}")
        ctx = cast("AgentContext", await self.ctx.scoped("agent"))
        try:
            ctx.defer(self.caller.defer(ctx.fiber.dispose).release)
            return await self._build(ctx, model, options)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await ctx.fiber.dispose()
            raise

    async def _build(self, ctx: AgentContext, model: str | None, options: AgentOptions) -> Agent:
        folder, session_id = options.get("workspace"), options.get("session")
        workspace = None if folder is None else _workspace(folder)
        session = ctx.sessions.create(workspace) if session_id is None else await ctx.sessions.open(session_id)
        last = session.transcript.header
        if model is None:
            model = f"{last['provider']}/{last['model']}" if last else ctx[DefaultModel].choose()
        for tool in options.get("tools", ()):
            ctx.tools.register(tool)
        if (system := options.get("system")) is not None:
            ctx.system_prompt.section(PERSONA, system, order=0)
        settings = {name: value for name, value in options.items() if name in ModelSettings.__optional_keys__}
        return Agent(ctx, session, "/".join(await ctx.llm.route(model)), workspace, cast("ModelSettings", settings))


def _workspace(folder: str | os.PathLike[str]) -> str:
    path = os.path.realpath(os.path.expanduser(folder))
    if not os.path.isdir(path):
        raise AgentError(f"The workspace {path} is not a folder.", "INVALID_WORKSPACE")
    return path
