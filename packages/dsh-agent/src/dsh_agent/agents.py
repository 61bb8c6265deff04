"""`ctx.agents`: makes agents."""

from __future__ import annotations

import os
from collections import Counter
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
from .tools.function import function_tool
from .tools.service import Tools
from .tools.tool import Tool

if TYPE_CHECKING:
    from .context import AgentContext

_TURN_NEEDS: tuple[type[Service], ...] = (Llm, Sessions, Tools, SystemPrompt, AgentLoop)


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
    inject = (*_TURN_NEEDS, DefaultModel)

    async def create(self, model: str | None = None, **options: Unpack[AgentOptions]) -> Agent:
        """An agent that lasts until it is closed or the caller unloads.

        Without `model`, a resumed session keeps its own and a new one gets the default.
        """
        for name in options.keys() - AgentOptions.__optional_keys__:
            raise TypeError(f"An agent has no option {name!r}.{suggest(name, AgentOptions.__optional_keys__)}")
        # Under the caller, not under this service, so that it outlives a reload of the rows that it uses.
        ctx = cast("AgentContext", await self.caller.scoped("agent"))
        try:
            return await _build(ctx, model, options)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await ctx.fiber.dispose()
            raise


async def _build(ctx: AgentContext, model: str | None, options: AgentOptions) -> Agent:
    tools = [tool if isinstance(tool, Tool) else function_tool(tool) for tool in options.get("tools", ())]
    for name, count in Counter(tool.schema.name for tool in tools).items():
        if count > 1:
            raise AgentError(
                f"Two tools are named {name!r}. Rename one with function_tool(name=...).", "DUPLICATE_NAME"
            )
    folder, session_id, system = options.get("workspace"), options.get("session"), options.get("system")
    workspace = None if folder is None else _workspace(folder)
    session = ctx.sessions.create(workspace) if session_id is None else await ctx.sessions.open(session_id)
    if model is None:
        last = session.transcript.header
        model = f"{last['provider']}/{last['model']}" if last else ctx[DefaultModel].choose()
    model = "/".join(await ctx.llm.route(model))

    def link(ctx: AgentContext) -> None:
        ctx.sessions.adopt(session)
        for tool in tools:
            ctx.tools.register(tool)
        if system is not None:
            ctx.system_prompt.section(PERSONA, system, order=0)

    settings = cast("ModelSettings", {k: v for k, v in options.items() if k in ModelSettings.__optional_keys__})
    return Agent(ctx, await ctx.inject(_TURN_NEEDS, link), session, model, workspace, settings)


def _workspace(folder: str | os.PathLike[str]) -> str:
    path = os.path.realpath(os.path.expanduser(folder))
    if not os.path.isdir(path):
        raise AgentError(f"The workspace {path} is not a folder.", "INVALID_WORKSPACE")
    return path
