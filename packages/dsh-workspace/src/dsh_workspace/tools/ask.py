"""The `ask_user` tool."""

from typing import Annotated

import dsh_agent
from dsh_agent import Agent, AgentContext, ToolCall
from pydantic import Field

from .schema import Omittable
from .target import has_workspace

name = "tool-ask"
inject = ["tools"]


def _faces_the_user(agent: Agent) -> bool:
    return has_workspace(agent) and agent.parent is None


def apply(ctx: AgentContext) -> None:
    async def ask_user(
        call: ToolCall, question: Annotated[str, Field(min_length=1)], options: Omittable[list[str]] = None
    ) -> str:
        """Ask the user something that only they can decide."""
        return await dsh_agent.ask_user(call, question, options or ()) or "(The user gave no answer.)"

    ctx.tools.register(ask_user, when=_faces_the_user)
