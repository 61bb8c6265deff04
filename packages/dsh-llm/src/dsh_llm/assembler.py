"""Build a message from a stream's chunks."""

from __future__ import annotations

from dataclasses import dataclass, field, replace

from .chunks import BlockType, Delta, FinishReason, StreamChunk, Usage
from .messages import Message, OutputBlock, ReasoningBlock, ReplayState, TextBlock, ToolCallBlock

DELTA_BLOCKS: dict[str, BlockType] = {
    "text-delta": "text",
    "reasoning-delta": "reasoning",
    "tool-call-delta": "tool-call",
}


@dataclass(slots=True)
class Draft:
    """A block that is still arriving."""

    type: BlockType
    parts: list[str] = field(default_factory=list)
    id: str = ""
    name: str = ""

    def add(self, delta: Delta) -> None:
        if delta.type == "tool-call-delta":
            self.parts.append(delta.arguments_delta)
            self.id = delta.id or self.id
            self.name = delta.name or self.name
        else:
            self.parts.append(delta.text)

    def block(self) -> OutputBlock:
        text = "".join(self.parts)
        if self.type == "tool-call":
            return ToolCallBlock(self.id, self.name, text if text.strip() else "{}")
        return TextBlock(text) if self.type == "text" else ReasoningBlock(text)


class Assembler:
    """Push chunks in; take the message out at any point."""

    def __init__(self) -> None:
        self.usage: Usage | None = None
        self.reason: FinishReason | None = None
        self._replay_state: ReplayState | None = None
        self._blocks: dict[int, Draft | OutputBlock] = {}

    def push(self, chunk: StreamChunk) -> None:
        """Take the next chunk. Afterwards `usage` and `reason` hold the stream's, once they have come."""
        if chunk.type == "text-delta" or chunk.type == "reasoning-delta" or chunk.type == "tool-call-delta":
            draft = self._blocks.get(chunk.index)
            if draft is None:
                draft = self._blocks[chunk.index] = Draft(DELTA_BLOCKS[chunk.type])
            if isinstance(draft, Draft):
                draft.add(chunk)
        elif chunk.type == "block-start":
            self._blocks.setdefault(chunk.index, Draft(chunk.block_type))
        elif chunk.type == "block-end":
            self._blocks[chunk.index] = chunk.block
        elif chunk.type == "usage":
            self.usage = chunk.usage
        else:
            self.reason, self._replay_state = chunk.reason, chunk.replay_state

    def message(self, provider: str | None = None, model: str | None = None) -> Message:
        """The reply so far.

        Tool calls are kept only if the reply ended properly: after the output cap, a failure or an
        abort, any of them may be cut short. An unfinished reply also has no replay state.
        """
        blocks = [block.block() if isinstance(block, Draft) else block for block in self._blocks.values()]
        if self.reason is None or self.reason.failure is not None:
            said = [block for block in blocks if block.type != "tool-call" and block.text.strip()]
            return Message("assistant", tuple(said), provider, model)
        cut = self.reason.kind == "max-tokens"
        kept = [index for index, block in enumerate(blocks) if not (cut and block.type == "tool-call")]
        state = self._replay_state
        if state is not None and (entries := state.blocks) is not None:
            state = replace(state, blocks=tuple(entries[i] for i in kept)) if len(entries) == len(blocks) else None
        return Message("assistant", tuple(blocks[index] for index in kept), provider, model, state)
