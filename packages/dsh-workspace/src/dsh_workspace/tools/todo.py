"""The `todo_write` tool. The list lives in the session's log."""

from typing import Annotated, Literal

from dsh_agent import AgentContext, ToolCall
from pydantic import BaseModel, Field

from .target import has_workspace

name = "tool-todo"
inject = ["tools"]


class Todo(BaseModel):
    content: str
    status: Literal["pending", "in_progress", "completed"]


def apply(ctx: AgentContext) -> None:
    async def todo_write(call: ToolCall, todos: Annotated[list[Todo], Field(max_length=100)]) -> str:
        """Show the user your plan for a long task. Send the whole list each time."""
        call.agent.session.append("todo/write", todos=[todo.model_dump() for todo in todos])
        return f"{sum(todo.status == 'completed' for todo in todos)} of {len(todos)} done."

    ctx.tools.register(todo_write, when=has_workspace)
