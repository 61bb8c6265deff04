"""Hold one adapter stream to the contract in `StreamChunk`, and supply what it may leave out."""

from __future__ import annotations

import secrets
from dataclasses import replace
from typing import Any, get_args

from .assembler import DELTA_BLOCKS, Draft
from .chunks import (
    BlockEnd,
    BlockStart,
    BlockType,
    Delta,
    Finish,
    FinishKind,
    FinishReason,
    ReasoningDelta,
    StreamChunk,
    TextDelta,
    ToolCallDelta,
    Usage,
    UsageChunk,
)
from .errors import LlmError
from .messages import OutputBlock, ReplayState, ToolCallBlock


class Guard:
    """Feed it each of an adapter's chunks, and pass on what it returns."""

    def __init__(self, provider: str) -> None:
        self.finish: Finish | None = None
        self.usage: UsageChunk | None = None
        self._provider = provider
        self._count = 0
        self._open: dict[int, Draft] = {}
        self._call_ids: set[str] = set()
        self._last_type: Any = None
        self._last_index, self._last_draft = -1, Draft("text")

    def extend(self, chunk: Any) -> bool:
        """Take a delta that only adds to the same block as the last one, which nearly all do."""
        if type(chunk) is not self._last_type or chunk.index != self._last_index:
            return False
        draft = self._last_draft
        if self._last_type is not ToolCallDelta:
            piece = chunk.text
        elif chunk.id == draft.id and chunk.name == draft.name:
            piece = chunk.arguments_delta
        else:
            return False
        if type(piece) is not str:
            return False
        draft.parts.append(piece)
        return True

    def admit(self, chunk: StreamChunk) -> tuple[StreamChunk, ...]:
        """Usage and the finish are held back in attributes, because they must come last."""
        if isinstance(chunk, (TextDelta, ReasoningDelta)):
            if not isinstance(chunk.text, str):
                raise self._broken(3, chunk, "a delta's text must be a str")
        elif not isinstance(chunk, ToolCallDelta):
            return self._admit_other(chunk)
        elif not isinstance(chunk.arguments_delta, str):
            raise self._broken(2, chunk, "tool arguments must be raw JSON text")
        draft = self._open.get(chunk.index)
        if draft is None:
            return *self._start(chunk, chunk.index, DELTA_BLOCKS[chunk.type]), *self.admit(chunk)
        if draft.type != DELTA_BLOCKS[chunk.type]:
            raise self._broken(3, chunk, f"block {chunk.index} is a {draft.type} block")
        draft.add(chunk)
        self._last_type, self._last_index, self._last_draft = type(chunk), chunk.index, draft
        return (chunk,)

    def _admit_other(self, chunk: object) -> tuple[StreamChunk, ...]:
        if isinstance(chunk, BlockStart):
            return self._start(chunk, chunk.index, chunk.block_type)
        if isinstance(chunk, BlockEnd):
            return self._end(chunk)
        if isinstance(chunk, Finish):
            return self._finish(chunk)
        if not isinstance(chunk, UsageChunk):
            raise self._broken(1, chunk, "a stream yields only StreamChunk objects, such as TextDelta")
        if self.usage is not None or not isinstance(chunk.usage, Usage):
            raise self._broken(1, chunk, "a stream has at most one Usage")
        self.usage = chunk
        return ()

    def _start(self, chunk: StreamChunk, index: int, kind: BlockType) -> tuple[StreamChunk, ...]:
        if index != self._count:
            raise self._broken(3, chunk, f"the next new block is {self._count}, not {index!r}")
        if kind not in get_args(BlockType):
            raise self._broken(3, chunk, f"{kind!r} is not a block type")
        self._count += 1
        self._open[index] = Draft(kind)
        return (BlockStart(index, kind),)

    def _end(self, chunk: BlockEnd) -> tuple[StreamChunk, ...]:
        block, draft = chunk.block, self._open.get(chunk.index)
        if not isinstance(block, OutputBlock):
            raise self._broken(3, chunk, "a reply holds only text, reasoning and tool-call blocks")
        # A block that was sent whole still reaches those who follow only the deltas.
        supplied = self.admit(_as_delta(chunk.index, block)) if draft is None or not draft.parts else ()
        draft, self._last_type = self._open.pop(chunk.index), None
        if block.type == "tool-call":
            draft.id, draft.name = block.id or draft.id, block.name or draft.name
            block = ToolCallBlock(draft.id, draft.name, block.arguments if block.arguments.strip() else "{}")
        if block != draft.block():
            raise self._broken(2 if draft.type == "tool-call" else 3, chunk, "the deltas do not add up to the block")
        return *supplied, self._close(chunk.index, block)

    def _close(self, index: int, block: OutputBlock) -> BlockEnd:
        if block.type == "tool-call":
            if not block.id or block.id in self._call_ids:
                block = replace(block, id=new_call_id())
            self._call_ids.add(block.id)
        return BlockEnd(index, block)

    def _finish(self, chunk: Finish) -> tuple[StreamChunk, ...]:
        reason = chunk.reason
        if not isinstance(reason, FinishReason) or reason.kind not in get_args(FinishKind):
            raise self._broken(1, chunk, f"its reason must be a FinishReason of {', '.join(get_args(FinishKind))}")
        if (reason.kind in ("error", "aborted")) != (reason.failure is not None):
            raise self._broken(4, chunk, "error and aborted carry a failure, and the other kinds do not")
        if not isinstance(chunk.replay_state, ReplayState | None):
            raise self._broken(7, chunk, "replay_state must be a ReplayState")
        ends = () if reason.failure else tuple(self._close(i, draft.block()) for i, draft in self._open.items())
        if reason.kind in ("stop", "tool-calls"):
            chunk = replace(chunk, reason=FinishReason("tool-calls" if self._call_ids else "stop"))
        self.finish = chunk
        return ends

    def _broken(self, rule: int, chunk: object, reason: str) -> LlmError:
        return LlmError(
            f"The adapter for {self._provider!r} broke rule {rule} of the stream contract "
            f"with a {type(chunk).__name__}: {reason}.",
            "INVALID_STREAM",
        )


def new_call_id() -> str:
    """An id for a tool call that came without one."""
    return f"call_{secrets.token_hex(12)}"


def _as_delta(index: int, block: OutputBlock) -> Delta:
    if block.type == "tool-call":
        return ToolCallDelta(index, block.id, block.name, block.arguments)
    return TextDelta(index, block.text) if block.type == "text" else ReasoningDelta(index, block.text)
