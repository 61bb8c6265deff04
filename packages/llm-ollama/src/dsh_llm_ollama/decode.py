"""Read an /api/chat response: one JSON object a line, with each tool call whole."""

from collections.abc import Iterator
from typing import Any

from dsh_llm import (
    Failure,
    Finish,
    FinishReason,
    LlmError,
    ReasoningDelta,
    StreamChunk,
    TextDelta,
    ToolCallDelta,
    Usage,
    UsageChunk,
    new_call_id,
    well_formed,
)
from dsh_wire import Decoder, arguments_text, classify, malformed
from pydantic import TypeAdapter
from typing_extensions import TypedDict


class _Function(TypedDict, total=False):
    name: str | None
    arguments: Any


class _Call(TypedDict, total=False):
    id: str | None
    function: _Function | None


class _Message(TypedDict, total=False):
    content: str | None
    thinking: str | None
    tool_calls: list[_Call] | None


class _Line(TypedDict, total=False):
    message: _Message | None
    done: bool | None
    done_reason: str | None
    prompt_eval_count: int | None
    eval_count: int | None
    error: Any


_LINE = TypeAdapter(_Line)


class OllamaDecoder(Decoder):
    """An answer has at most one text block, one reasoning block, and its calls."""

    def __init__(self, context_window: int | None, max_tokens: int | None) -> None:
        self._context_window = context_window
        self._max_tokens = max_tokens
        self._blocks = 0
        self._text: int | None = None
        self._reasoning: int | None = None
        self._last: _Line = {}

    def feed(self, data: str) -> list[StreamChunk]:
        line = self.parse(_LINE, data)
        chunks: list[StreamChunk] = []
        if message := line.get("message"):
            if thought := message.get("thinking"):
                if self._reasoning is None:
                    self._reasoning = self._new_block()
                chunks.append(ReasoningDelta(self._reasoning, thought))
            if text := message.get("content"):
                if self._text is None:
                    self._text = self._new_block()
                chunks.append(TextDelta(self._text, text))
            if calls := message.get("tool_calls"):
                chunks += map(self._call, calls)
        if error := line.get("error"):
            raise LlmError.of(classify(error))
        if line.get("done"):
            self.done, self._last = True, line
        return chunks

    def _new_block(self) -> int:
        self._blocks += 1
        return self._blocks - 1

    def _call(self, call: _Call) -> ToolCallDelta:
        function = call.get("function") or {}
        if not (name := function.get("name")):
            raise malformed("a tool call has no name")
        arguments = arguments_text(function.get("arguments") or {})
        call_id = well_formed(call.get("id") or new_call_id())
        return ToolCallDelta(self._new_block(), call_id, well_formed(name), arguments)

    def finish(self) -> Iterator[StreamChunk]:
        last = self._last
        usage = Usage(last.get("prompt_eval_count") or 0, last.get("eval_count") or 0)
        if usage.total_tokens:
            yield UsageChunk(usage)
        if last.get("done_reason") != "length":
            yield Finish() if self._blocks else Finish.failed(Failure("EMPTY_RESPONSE", "The answer is empty."))
        elif self._ran_out_of_context(usage):
            problem = f"The context of {self._context_window:,} tokens filled up before the answer was complete."
            yield Finish.failed(Failure("CONTEXT_WINDOW_EXCEEDED", f"{problem} See `context_window` in the config."))
        else:
            yield Finish(FinishReason("max-tokens"))

    def _ran_out_of_context(self, usage: Usage) -> bool:
        """Ollama says "length" for that, and for the output cap."""
        capped = self._max_tokens is not None and usage.output_tokens >= self._max_tokens
        return not capped and self._context_window is not None and usage.total_tokens >= self._context_window
