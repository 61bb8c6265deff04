"""Messages and their blocks: immutable, and the same for every provider."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, TypeAlias, TypeVar

T = TypeVar("T")


def well_formed(text: str) -> str:
    """Text that can be encoded: surrogate pairs are joined, and lone halves become U+FFFD."""
    try:
        if not text.isascii():
            text.encode()
    except UnicodeEncodeError:
        return text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")
    return text


def well_formed_json(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {well_formed_json(key): well_formed_json(inner) for key, inner in value.items()}
    if isinstance(value, list | tuple):
        return [well_formed_json(inner) for inner in value]
    return well_formed(value) if isinstance(value, str) else value


def keep_text(block: object, *names: str) -> None:
    for name in names:
        value = getattr(block, name)
        if not isinstance(value, str):
            raise TypeError(f"{type(block).__name__}.{name} must be text, not {type(value).__name__}.")
        object.__setattr__(block, name, well_formed(value))


@dataclass(frozen=True, slots=True)
class TextBlock:
    """Text from the user, the model or a tool."""

    type: ClassVar[Literal["text"]] = "text"
    text: str

    def __post_init__(self) -> None:
        keep_text(self, "text")


@dataclass(frozen=True, slots=True)
class ReasoningBlock:
    """What the model thought, as far as its provider shows it."""

    type: ClassVar[Literal["reasoning"]] = "reasoning"
    text: str

    def __post_init__(self) -> None:
        keep_text(self, "text")


@dataclass(frozen=True, slots=True)
class ImageBlock:
    """An image's bytes, with a media type such as `image/png`."""

    type: ClassVar[Literal["image"]] = "image"
    data: bytes = field(repr=False)
    media_type: str

    def __post_init__(self) -> None:
        if not isinstance(self.data, bytes) or not self.media_type.startswith("image/"):
            raise TypeError("An image is its bytes and a media type, as in ImageBlock(data, 'image/png').")


@dataclass(frozen=True, slots=True)
class ToolCallBlock:
    """The model asks for a tool to be run."""

    type: ClassVar[Literal["tool-call"]] = "tool-call"
    id: str
    name: str
    arguments: str
    """Raw JSON text as the model wrote it, which may be invalid."""

    def __post_init__(self) -> None:
        keep_text(self, "id", "name", "arguments")


@dataclass(frozen=True, slots=True)
class ToolResultBlock:
    """The answer to the call whose id is `tool_call_id`."""

    type: ClassVar[Literal["tool-result"]] = "tool-result"
    tool_call_id: str
    content: tuple[TextBlock | ImageBlock, ...]
    is_error: bool = False

    def __post_init__(self) -> None:
        keep_text(self, "tool_call_id")
        object.__setattr__(self, "content", _blocks(self.content, (TextBlock, ImageBlock), "A tool result"))

    @property
    def text(self) -> str:
        """Its text blocks, joined by newlines."""
        return "\n".join(block.text for block in self.content if block.type == "text")


OutputBlock: TypeAlias = TextBlock | ReasoningBlock | ToolCallBlock
Block: TypeAlias = OutputBlock | ImageBlock | ToolResultBlock
"""Any part of a message. Tell them apart by `type`."""

_ALLOWED: dict[str, tuple[type, ...]] = {
    "user": (TextBlock, ImageBlock, ToolResultBlock),
    "assistant": (TextBlock, ReasoningBlock, ToolCallBlock),
}


def _blocks(parts: Iterable[object] | str, allowed: tuple[type, ...], holder: str) -> tuple[Any, ...]:
    parts = [parts] if isinstance(parts, str) else parts
    blocks = tuple([TextBlock(part) if isinstance(part, str) else part for part in parts])
    for block in blocks:
        if not isinstance(block, allowed):
            names = ", ".join(kind.__name__ for kind in allowed)
            raise TypeError(f"{holder} holds str, {names}; not {type(block).__name__}.")
    return blocks


@dataclass(frozen=True, slots=True)
class ReplayState:
    """JSON that an adapter needs back to continue from its own message, such as signatures."""

    response: Any = None
    blocks: tuple[Any, ...] | None = None
    """One entry for each block. When a block is dropped, so is its entry."""


@dataclass(frozen=True, slots=True)
class Message:
    """One message. There is no tool role: a tool's result is a block of a user message."""

    role: Literal["user", "assistant"]
    content: tuple[Block, ...]
    provider: str | None = None
    """With `model`: who wrote an assistant message."""
    model: str | None = None
    replay_state: ReplayState | None = None
    _derived: dict[Hashable, Any] = field(default_factory=dict, init=False, repr=False, compare=False)

    def __post_init__(self) -> None:
        if self.role not in _ALLOWED:
            raise ValueError(f"A role is 'user' or 'assistant', not {self.role!r}. A system prompt goes in `system`.")
        object.__setattr__(self, "content", _blocks(self.content, _ALLOWED[self.role], f"A {self.role} message"))

    @classmethod
    def user(cls, *parts: str | TextBlock | ImageBlock) -> Message:
        """A message from the user."""
        return cls("user", _blocks(parts, _ALLOWED["user"], "A user message"))

    @classmethod
    def assistant(cls, *parts: str | OutputBlock) -> Message:
        """A message as if from a model, such as an example answer."""
        return cls("assistant", _blocks(parts, _ALLOWED["assistant"], "An assistant message"))

    @classmethod
    def tool_result(cls, call_id: str, *parts: str | TextBlock | ImageBlock, is_error: bool = False) -> Message:
        """A user message that answers one tool call."""
        content = _blocks(parts, (TextBlock, ImageBlock), "A tool result")
        return cls("user", (ToolResultBlock(call_id, content, is_error),))

    @property
    def text(self) -> str:
        """Its text blocks, joined."""
        return "".join(block.text for block in self.content if block.type == "text")

    @property
    def reasoning(self) -> str:
        """Its reasoning blocks, joined."""
        return "".join(block.text for block in self.content if block.type == "reasoning")

    @property
    def tool_calls(self) -> list[ToolCallBlock]:
        """The calls that it makes, in order."""
        return [block for block in self.content if block.type == "tool-call"]

    def derived(self, compute: Callable[[Message], T]) -> T:
        """`compute(self)`, worked out once. History is sent at every step, so adapters keep its encoding here."""
        try:
            result: T = self._derived[compute]
        except KeyError:
            result = self._derived[compute] = compute(self)
        return result

    def __getstate__(self) -> list[object]:
        return [self.role, self.content, self.provider, self.model, self.replay_state, {}]
