"""What a caller can ask of a model."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol, TypeAlias, TypedDict

from .messages import Message, keep_text, well_formed_json


class Signal(Protocol):
    """An `asyncio.Event` or `anyio.Event`. Setting it aborts the request."""

    def is_set(self) -> bool: ...
    async def wait(self) -> object: ...


@dataclass(frozen=True, slots=True)
class ToolSchema:
    """A tool as the model sees it. `parameters` is the JSON Schema of an object."""

    name: str
    description: str = ""
    parameters: Mapping[str, Any] = field(default_factory=lambda: {"type": "object", "properties": {}})

    def __post_init__(self) -> None:
        keep_text(self, "name", "description")
        if (mended := well_formed_json(self.parameters)) != self.parameters:
            object.__setattr__(self, "parameters", mended)


@dataclass(frozen=True, slots=True)
class ForceTool:
    """A `tool_choice` that makes the model call this tool."""

    name: str


ToolChoice: TypeAlias = Literal["auto", "none", "required"] | ForceTool
"""Whether the model may, must or must not call a tool."""


class Settings(TypedDict, total=False):
    """The fields of `GenerateOptions` that `generate` takes as keywords."""

    system: str | None
    tools: Sequence[ToolSchema]
    tool_choice: ToolChoice
    temperature: float | None
    max_tokens: int | None
    stop: Sequence[str]
    reasoning_effort: str | None
    output_schema: Mapping[str, Any] | None
    signal: Signal | None
    purpose: str | None
    session_id: str | None


@dataclass(frozen=True, slots=True, kw_only=True)
class GenerateOptions:
    """One model request. What is left unset is the adapter's or the provider's default."""

    provider: str
    model: str
    messages: Sequence[Message]
    system: str | None = None
    tools: Sequence[ToolSchema] = ()
    tool_choice: ToolChoice = "auto"
    temperature: float | None = None
    max_tokens: int | None = None
    stop: Sequence[str] = ()
    reasoning_effort: str | None = None
    """One of the model's `efforts`; never clamped to a nearer one."""
    output_schema: Mapping[str, Any] | None = None
    """A JSON Schema that the answer's text must satisfy."""
    signal: Signal | None = None
    purpose: str | None = None
    """Marks a request that is not a step of the conversation, such as "session-title"."""
    session_id: str | None = None
    """For plugins. It is never sent to the provider."""

    def __post_init__(self) -> None:
        stop: object = self.stop
        object.__setattr__(self, "stop", (stop,) if isinstance(stop, str) else tuple(self.stop or ()))
        object.__setattr__(self, "tools", tuple(self.tools or ()))
        object.__setattr__(self, "messages", tuple(self.messages))
        if not self.messages or set(map(type, self.messages)) != {Message}:
            raise TypeError("`messages` must be one or more Message objects, such as [Message.user('Hi')].")
        if not all(isinstance(text, str) for text in (self.system or "", *self.stop)):
            raise TypeError("`system` and each of `stop` must be text.")
        if not all(isinstance(tool, ToolSchema) for tool in self.tools):
            raise TypeError("`tools` must be ToolSchema objects. To have functions called, use an agent.")
        if not isinstance(self.output_schema, Mapping | None):
            raise TypeError("`output_schema` must be a JSON Schema, as a dict. A pydantic model goes in `output`.")
        if self.max_tokens is not None and not (isinstance(self.max_tokens, int) and self.max_tokens >= 1):
            raise ValueError("`max_tokens` must be a whole number, at least 1.")
        if self.temperature is not None and not 0 <= self.temperature < math.inf:
            raise ValueError("`temperature` must be a number from 0 up.")
        self._check_tool_choice()

    def _check_tool_choice(self) -> None:
        choice = self.tool_choice
        if isinstance(choice, ForceTool):
            if all(tool.name != choice.name for tool in self.tools):
                raise ValueError(f"`tool_choice` names {choice.name!r}, which is not in `tools`.")
        elif choice not in ("auto", "none", "required"):
            raise ValueError(f"`tool_choice` is 'auto', 'none', 'required' or ForceTool(name), not {choice!r}.")
        elif choice == "required" and not self.tools:
            raise ValueError("`tool_choice` is 'required', but there are no `tools`.")
