"""A tool, a call to one, and its result."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from dsh_llm import ImageBlock, TextBlock, ToolSchema
from pydantic_core import PydanticSerializationError

from ..errors import ToolError
from ..session.event import dump

if TYPE_CHECKING:
    from ..agent import Agent


@dataclass(frozen=True, slots=True)
class ToolCall:
    """One call. A tool function that has a parameter of this type is given it; the model does not see it."""

    agent: Agent
    id: str
    name: str
    arguments: str
    """Raw JSON text."""


@dataclass(frozen=True, slots=True)
class ToolResult:
    """What a call gives the model. A tool returns one to add `meta`."""

    content: tuple[TextBlock | ImageBlock, ...]
    error: str | None = None
    """A code, such as "INVALID_ARGS", if the call failed."""
    meta: Mapping[str, Any] | None = None
    """JSON that is logged for the user's eyes, such as a diff. The model never sees it."""

    @classmethod
    def of(cls, value: object) -> ToolResult:
        """Text and blocks pass as they are; any other value becomes JSON."""
        if isinstance(value, ToolResult):
            return value
        if isinstance(value, list | tuple) and any(isinstance(part, TextBlock | ImageBlock) for part in value):
            return cls(tuple(map(_block, value)))
        return cls(() if value is None else (_block(value),))

    @classmethod
    def failed(cls, message: str, code: str) -> ToolResult:
        """An error for the model to read."""
        return cls((TextBlock(f"Error: {message}"),), code)


@dataclass(frozen=True, slots=True)
class Tool:
    """A schema, and what runs a call. `function_tool` makes one from a typed function."""

    schema: ToolSchema
    run: Callable[[ToolCall], Awaitable[object]]
    when: Callable[[Agent], bool] | None = None
    """Which agents have it; all, if `None`."""
    parallel: bool = False
    """Whether it is safe to run beside other such calls."""


def _block(value: object) -> TextBlock | ImageBlock:
    if isinstance(value, TextBlock | ImageBlock):
        return value
    try:
        return TextBlock(value if isinstance(value, str) else dump(value, "constants").decode())
    except PydanticSerializationError as error:
        raise ToolError(f"The tool ran, but its result is not text or JSON: {error}", "INVALID_TOOL_OUTPUT") from error
