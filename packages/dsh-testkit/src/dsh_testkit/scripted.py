"""A model that says what a test tells it to."""

import json
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from typing import TypeAlias, get_args

from dsh_llm import (
    BlockEnd,
    Finish,
    GenerateOptions,
    LlmAdapter,
    LlmError,
    ModelInfo,
    Option,
    ReasoningBlock,
    StreamChunk,
    TextBlock,
    ToolCallBlock,
    Usage,
    UsageChunk,
    new_call_id,
)

Part: TypeAlias = str | TextBlock | ReasoningBlock | ToolCallBlock | Usage
Script: TypeAlias = Part | Sequence[Part] | Exception | Callable[[GenerateOptions], AsyncIterator[StreamChunk]]
"""One reply: text, blocks and usage; an error to raise; or an async generator function of chunks."""


def call(name: str, /, **arguments: object) -> ToolCallBlock:
    """A tool call for a script."""
    return ToolCallBlock(new_call_id(), name, json.dumps(arguments))


class ScriptedAdapter(LlmAdapter):
    """Gives its replies in order, and keeps each request in `requests`."""

    supports = frozenset(get_args(Option))

    def __init__(self, *replies: Script) -> None:
        self.requests: list[GenerateOptions] = []
        self._replies = deque(replies)

    def add(self, *replies: Script) -> None:
        """Queue more replies."""
        self._replies.extend(replies)

    async def list_models(self, provider: str) -> list[ModelInfo]:
        return [await self.resolve_model(provider, "scripted")]

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        return ModelInfo(model, efforts=("off", "low", "high"), images=True)

    def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        self.requests.append(options)
        if not self._replies:
            raise LlmError(f"The script has no reply for request {len(self.requests)}.", "SCRIPT_ENDED")
        reply = self._replies.popleft()
        if isinstance(reply, Exception):
            raise reply
        if callable(reply):
            return reply(options)
        return _chunks([reply] if isinstance(reply, Part) else reply)


async def _chunks(parts: Sequence[Part]) -> AsyncIterator[StreamChunk]:
    blocks = (TextBlock(part) if isinstance(part, str) else part for part in parts if not isinstance(part, Usage))
    for index, block in enumerate(blocks):
        yield BlockEnd(index, block)
    for part in parts:
        if isinstance(part, Usage):
            yield UsageChunk(part)
    yield Finish()
