"""`ctx.agents`: makes agents."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING, Any, Unpack, cast

import anyio
from cordis import Service, suggest
from dsh_llm import Llm

from .agent import Agent, ModelSettings
from .default_model import DefaultModel
from .errors import AgentError
from .hooks import WORKSPACE, AgentLoop
from .prompt import PERSONA, SystemPrompt
from .session.service import Sessions
from .session.session import Session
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
    session: str | Session | None
    """A session to go on with, or its id. It keeps its model, `system` and settings, but for those that you give."""


class Agents(Service):
    """`ctx.agents`: makes agents. `harness.agent` calls it."""

    key = "agents"
    inject = (*_TURN_NEEDS, DefaultModel)

    async def create(
        self, model: str | None = None, *, parent: Agent | None = None, **options: Unpack[AgentOptions]
    ) -> Agent:
        """An agent that lasts until it is closed or the caller unloads.

        With `parent`, it has that agent's tools and listeners, counts against its limits, and ends with it.
        """
        for name in options.keys() - AgentOptions.__optional_keys__:
            raise TypeError(f"An agent has no option {name!r}.{suggest(name, AgentOptions.__optional_keys__)}")
        # Under the caller, not under this service, so that it outlives a reload of the rows that it uses.
        ctx = cast("AgentContext", await (parent.ctx if parent else self.caller).scoped("agent"))
        try:
            return await _build(ctx, model, parent, options)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await ctx.fiber.dispose()
            raise


async def _build(ctx: AgentContext, model: str | None, parent: Agent | None, options: AgentOptions) -> Agent:
    tools = _tools(options.get("tools", ()))
    folder, given = options.get("workspace"), options.get("session")
    workspace = None if folder is None else await ctx.waterfall(WORKSPACE, local_folder, os.fspath(folder))
    if isinstance(given, str):
        session = await ctx.sessions.open(given)
    else:
        session = given or ctx.sessions.create(workspace, parent=parent.session.id if parent else None)
    model = "/".join(await ctx.llm.route(model or session.info.model or ctx[DefaultModel].choose()))
    settings = _settings(session, model, options)
    system = settings.pop("system", None)

    def link(linked: AgentContext) -> None:
        linked.sessions._adopt(session, ctx)
        for tool in tools:
            linked.tools.register(tool)
        if system is not None:
            linked.system_prompt.section(PERSONA, system, order=0)

    fiber = await ctx.inject(_TURN_NEEDS, link)
    return Agent(ctx, session, model, cast("ModelSettings", settings), system, workspace, parent, fiber)


def _tools(given: Iterable[Tool | Callable[..., object]]) -> list[Tool]:
    tools = [tool if isinstance(tool, Tool) else function_tool(tool) for tool in given]
    for name, count in Counter(tool.schema.name for tool in tools).items():
        if count > 1:
            problem = f"Two tools are named {name!r}. Rename one with function_tool(name=...)."
            raise AgentError(problem, "DUPLICATE_NAME")
    return tools


def _settings(session: Session, model: str, options: AgentOptions) -> dict[str, Any]:
    last = session.transcript.latest.get("session/settings")
    # Settings were chosen for a model, and another may refuse them.
    kept = {k: v for k, v in (last.data.items() if last else ()) if k == "system" or model == session.info.model}
    return kept | {
        k: v for k, v in options.items() if k in ("system", *ModelSettings.__optional_keys__) and v is not None
    }


async def local_folder(folder: str) -> str:
    path = await (await anyio.Path(folder).expanduser()).resolve()
    if not await path.is_dir():
        raise AgentError(f"The workspace {path} is not a folder.", "INVALID_WORKSPACE")
    return str(path)
