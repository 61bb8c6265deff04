"""The `subagent` tool: hand a task to a child agent, which has a linked session of its own."""

from typing import Annotated, Any

from cordis import PluginConfig
from dsh_llm import LlmError
from pydantic import Field, NonNegativeInt

from .agent import Agent
from .asking import approve
from .context import AgentContext
from .errors import AgentError, ToolError
from .session.event import Event
from .session.session import SESSION_EVENT, Session
from .tools.tool import ToolCall
from .turn import TurnStoppedError

name = "tool-subagent"
inject = ["agents", "llm", "sessions", "tools"]

_BRIEFING = (
    "You are a subagent. Another agent gives you the next task, and sees only your last message, "
    "so put all that it needs there."
)
_SHOWN_ARGUMENTS = 2000


class Config(PluginConfig):
    max_depth: NonNegativeInt = 3
    """How deep subagents may nest."""
    everyone: bool = False
    """Offer the tool to agents that have no workspace too."""
    providers: tuple[str, ...] = ()
    """Providers that a child may use besides its parent's. Any other needs the user's approval."""


def apply(ctx: AgentContext, config: Config) -> None:
    async def subagent(
        call: ToolCall,
        task: Annotated[str, Field(min_length=1)],
        title: Annotated[str, Field(description="A few words")] = "",
        fork: Annotated[bool, Field(description="Let it see the earlier turns")] = False,
        model: Annotated[str, Field(description="provider/model, if not yours")] = "",
    ) -> str:
        """Give a self-contained task to a new agent with your tools, and get its answer. Several can run at once."""
        parent = call.agent
        model = await choose(call, model)
        session = (await ctx.sessions.fork(parent.session.id, parent=parent.session.id)).id if fork else None
        settings: Any = parent.settings if model == parent.model else {}
        child = await ctx.agents.create(model, parent=parent, workspace=parent.workspace, session=session, **settings)
        async with child:
            return await _run(call, child, task, " ".join((title or task)[:80].split()))

    async def choose(call: ToolCall, asked: str) -> str:
        try:
            own, model = await ctx.llm.route(call.agent.model)
            provider = asked.strip().partition("/")[0] or own
            if provider in ctx.llm.providers and provider not in (own, *config.providers):
                reason = f"A subagent would send this work to another provider, {provider}."
                await approve(call, reason=reason, subject=call.arguments, key=f"subagents on {provider}")
            return "/".join(await ctx.llm.route(asked.strip() or f"{own}/{model}"))
        except LlmError as error:
            raise ToolError(str(error), "INVALID_ARGS") from None

    def offered(agent: Agent) -> bool:
        return (config.everyone or agent.workspace is not None) and len(agent.lineage) <= config.max_depth

    ctx.tools.register(subagent, when=offered, parallel=True)


async def _run(call: ToolCall, child: Agent, task: str, title: str) -> str:
    log, link = call.agent.session, {"call_id": call.id, "session": child.session.id}
    child.ctx.on(SESSION_EVENT, _Reporter(child.session, log, link))
    async with child.session.writing():
        child.session.append("session/title", title=title)
    log.append("subagent/start", **link, title=title, model=child.model)
    reason = "aborted"
    try:
        await log.flush()
        child.inject(_BRIEFING, source=name)
        answer = (await child.run(task)).text
        reason = "completed"
        return answer or "The subagent ended without an answer."
    except TurnStoppedError as stopped:
        reason = stopped.reason
        said = stopped.result.text and f"\nIt last said: {stopped.result.text}"
        raise ToolError(f"The subagent did not finish. {stopped}{said}", "SUBAGENT_STOPPED") from None
    except (LlmError, AgentError) as error:
        reason = "error"
        raise ToolError(f"The subagent failed: {error}", "SUBAGENT_FAILED") from None
    finally:
        log.append("subagent/end", **link, reason=reason, steps=child.session.transcript.step)


class _Reporter:
    """Copies a child's progress and spending to its parent's log, where limits and front ends see them."""

    def __init__(self, child: Session, parent: Session, link: dict[str, str]) -> None:
        self._child, self._parent, self._link = child, parent, link
        self._reported = 0

    def __call__(self, session: Session, event: Event) -> None:
        if session is not self._child:
            return
        if event.type == "tool/call":
            call = {"tool": event.data["name"], "arguments": event.data["arguments"][:_SHOWN_ARGUMENTS]}
            self._parent.append("subagent/progress", **self._link, step=event.data["step"], **call)
        for spent in session.transcript.spent[self._reported :]:
            self._reported += 1
            steps = 1 if event.type == "assistant/message" else event.data.get("steps", 0)
            route = {"provider": spent.provider, "model": spent.model}
            self._parent.append("request/usage", purpose="subagent", **route, usage=spent.usage, steps=steps)
