"""The pieces of a streamed reply, and the contract that they follow."""

from __future__ import annotations

from dataclasses import dataclass
from typing import TYPE_CHECKING, ClassVar, Literal, TypeAlias

from .errors import Failure
from .messages import OutputBlock, ReplayState

BlockType: TypeAlias = Literal["text", "reasoning", "tool-call"]
FinishKind: TypeAlias = Literal["stop", "tool-calls", "max-tokens", "error", "aborted"]
"""Why a stream ended."""


@dataclass(frozen=True, slots=True)
class Usage:
    """Token counts. The first four are disjoint; reasoning is a part of the output."""

    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    reasoning_tokens: int = 0

    @property
    def total_tokens(self) -> int:
        """Input, cache and output tokens together."""
        return self.input_tokens + self.output_tokens + self.cache_read_tokens + self.cache_write_tokens

    def __add__(self, other: Usage) -> Usage:
        return Usage(*(getattr(self, name) + getattr(other, name) for name in self.__match_args__))


@dataclass(frozen=True, slots=True)
class FinishReason:
    """How a stream ended."""

    kind: FinishKind
    failure: Failure | None = None
    """Present exactly when `kind` is "error" or "aborted"."""


class _Chunk:
    """One piece of a streamed reply. Tell them apart by `type`.

    The contract, to which `llm.stream` holds every adapter:

    1. `usage` comes at most once, before `finish`. Exactly one `finish` ends the stream, and
       nothing comes after it.
    2. Tool arguments are raw JSON text from end to end. Nothing parses and rewrites them.
    3. Indexes are given in first-seen order: 0, 1, 2. Blocks may interleave, a block keeps its
       type, and its deltas add up to it.
    4. A failure is raised as `LlmError` with a stable code (transport, protocol), or ends the
       stream as `error` or `aborted` (in-band). Consumers see one finish chunk either way.
    5. `signal`, native cancellation and an abandoned stream all close the connection promptly,
       even while the provider is silent.
    6. An option that cannot be honoured is `UNSUPPORTED`, never dropped.
    7. `replay_state` goes back only to the adapter instance that owns both the old and the new
       route.

    An adapter may leave out `block-start` and `block-end`: the runtime supplies them, so consumers
    see a start, deltas and an end for every block. Only a failed stream leaves blocks open. A stream
    that breaks rules 1 to 4 ends as an `INVALID_STREAM` error which names the rule.
    """

    __slots__ = ()


# Chunks are not frozen: that would double the cost of making one, and one is made for each token.


@dataclass(slots=True)
class BlockStart(_Chunk):
    """A block begins. An adapter may leave it out."""

    type: ClassVar[Literal["block-start"]] = "block-start"
    index: int
    block_type: BlockType


@dataclass(slots=True)
class TextDelta(_Chunk):
    """More of a text block."""

    type: ClassVar[Literal["text-delta"]] = "text-delta"
    index: int
    text: str


@dataclass(slots=True)
class ReasoningDelta(_Chunk):
    """More of a reasoning block."""

    type: ClassVar[Literal["reasoning-delta"]] = "reasoning-delta"
    index: int
    text: str


@dataclass(slots=True)
class ToolCallDelta(_Chunk):
    """More of a call's arguments. `id` and `name` are whole; the last that is not empty counts."""

    type: ClassVar[Literal["tool-call-delta"]] = "tool-call-delta"
    index: int
    id: str
    name: str
    arguments_delta: str


@dataclass(slots=True)
class BlockEnd(_Chunk):
    """A block is whole. An adapter may leave it out, or send it in place of the deltas."""

    type: ClassVar[Literal["block-end"]] = "block-end"
    index: int
    block: OutputBlock


@dataclass(slots=True)
class UsageChunk(_Chunk):
    """The tokens of this attempt."""

    type: ClassVar[Literal["usage"]] = "usage"
    usage: Usage


@dataclass(slots=True)
class Finish(_Chunk):
    """The last chunk of every stream."""

    type: ClassVar[Literal["finish"]] = "finish"
    reason: FinishReason = FinishReason("stop")
    replay_state: ReplayState | None = None

    @classmethod
    def failed(cls, failure: Failure) -> Finish:
        """The finish of a stream that ends in `failure`."""
        return cls(FinishReason("aborted" if failure.code == "ABORTED" else "error", failure))


Delta: TypeAlias = TextDelta | ReasoningDelta | ToolCallDelta
"""A chunk that adds to a block."""

if TYPE_CHECKING:
    # A union, so that checking `chunk.type` narrows; at run time, the base class with the contract.
    StreamChunk: TypeAlias = BlockStart | Delta | BlockEnd | UsageChunk | Finish
    """One piece of a streamed reply. Tell them apart by `type`. `help(StreamChunk)` shows the seven rules."""
else:
    StreamChunk = _Chunk
    StreamChunk.__name__ = StreamChunk.__qualname__ = "StreamChunk"
