"""Read a Messages response."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace

from dsh_llm import (
    BlockStart,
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

from . import replay
from .shapes import EVENT, MESSAGE, Ending, WireBlock, WireDelta, WireEvent, WireMessage, WireUsage

_FAILED = {
    "refusal": "CONTENT_FILTER",
    "sensitive": "CONTENT_FILTER",
    "model_context_window_exceeded": "CONTEXT_WINDOW_EXCEEDED",
    "schema_enforcement_failed": "INVALID_OUTPUT",
    "error": "SERVER",
    "network_error": "SERVER",
}
_PROMPT_COUNTS = {
    "input_tokens": "input_tokens",
    "cache_read_input_tokens": "cache_read_tokens",
    "cache_creation_input_tokens": "cache_write_tokens",
}


@dataclass(slots=True)
class _Thought:
    block: int
    parts: list[str] = field(default_factory=list)
    signature: list[str] = field(default_factory=list)
    first_signature: str = ""
    """From the start event; deltas replace it."""
    redacted: str = ""

    def entry(self) -> replay.Json:
        if self.redacted:
            return replay.redacted(self.redacted)
        return replay.signed("".join(self.parts), "".join(self.signature) or self.first_signature)


@dataclass(slots=True)
class _Call:
    block: int
    id: str
    name: str
    first_input: object
    """From the start event. It is the whole input only if no delta follows."""


class MessagesDecoder(Decoder):
    """A wire index is not a block index: empty text and unknown blocks get none, and gateways reuse them."""

    def __init__(self) -> None:
        self._blocks: list[_Thought | _Call | None] = []
        self._texts: dict[int | None, int] = {}
        self._thoughts: dict[int | None, _Thought] = {}
        self._calls: dict[int | None, _Call | None] = {}
        self._ending: Ending = {}
        self._usage: Usage | None = None

    def feed(self, data: str) -> Sequence[StreamChunk]:
        if data[0] != "{" and data.strip() in ("[DONE]", ""):  # Gateways add it from habit.
            return ()
        event = self.parse(EVENT, data) or {}
        if event.get("type") == "content_block_delta":
            return self._delta(event.get("index"), event.get("delta") or {})
        return self._event(event, data)

    def document(self, text: str) -> Sequence[StreamChunk]:
        self.feed(text)  # Raises an error document.
        message = self.parse(MESSAGE, text)
        if message.get("content") is None:
            raise malformed("it is JSON, but not a message")
        self._end(message)
        self.done = True
        return self._message(message)

    def _event(self, event: WireEvent, data: str) -> Sequence[StreamChunk]:
        kind = event.get("type")
        if kind == "error" or event.get("error"):
            raise LlmError.of(classify(data))
        if kind == "content_block_start":
            return self._start(event.get("index"), event.get("content_block") or {})
        if kind == "content_block_stop":
            return self._whole_input(self._calls.get(event.get("index")))
        if kind == "message_start" and isinstance(message := event.get("message"), dict):
            return self._message(message)
        if kind == "message_delta":
            self._end(event.get("delta") or {})
            self._count(event.get("usage"))
        self.done = kind == "message_stop"
        return ()

    def _message(self, message: WireMessage) -> list[StreamChunk]:
        self._count(message.get("usage"))
        return [chunk for item in enumerate(message.get("content") or ()) for chunk in self._start(*item)]

    def _delta(self, index: int | None, delta: WireDelta) -> Sequence[StreamChunk]:
        if text := delta.get("text"):
            block = self._texts.get(index)
            if block is None:
                block = self._texts[index] = len(self._blocks)
                self._blocks.append(None)
            return (TextDelta(block, text),)
        if text := delta.get("partial_json"):
            if index not in self._calls:
                raise malformed("tool arguments came before their call")
            if (call := self._calls[index]) is None:
                return ()
            call.first_input = None
            return (ToolCallDelta(call.block, call.id, call.name, text),)
        text, signature = delta.get("thinking"), delta.get("signature")
        if not (text or signature):
            return ()
        chunks: list[StreamChunk] = []
        thought = self._thought(index, chunks)
        if signature:
            thought.signature.append(signature)
        if text:
            thought.parts.append(text)
            chunks.append(ReasoningDelta(thought.block, text))
        return chunks

    def _thought(self, index: int | None, chunks: list[StreamChunk]) -> _Thought:
        thought = self._thoughts.get(index)
        if thought is None:
            thought = self._thoughts[index] = _Thought(len(self._blocks))
            self._blocks.append(thought)
            chunks.append(BlockStart(thought.block, "reasoning"))  # It may never have any text.
        return thought

    def _start(self, index: int | None, block: WireBlock) -> list[StreamChunk]:
        self._texts.pop(index, None)
        self._thoughts.pop(index, None)
        self._calls[index] = None  # The arguments of a tool that the server runs itself are not ours.
        chunks: list[StreamChunk] = []
        kind = block.get("type")
        if kind == "tool_use":
            call_id, name = well_formed(str(block.get("id") or new_call_id())), well_formed(block.get("name") or "")
            call = self._calls[index] = _Call(len(self._blocks), call_id, name, block.get("input"))
            self._blocks.append(call)
            chunks.append(ToolCallDelta(call.block, call.id, call.name, ""))
        elif kind == "text":
            chunks += self._delta(index, {"text": block.get("text")})
        elif kind == "thinking":
            chunks += self._delta(index, {"thinking": block.get("thinking")})
            if signature := block.get("signature"):
                self._thought(index, chunks).first_signature = signature
        elif kind == "redacted_thinking" and (data := block.get("data")):
            self._thought(index, chunks).redacted = data
        return chunks

    def _whole_input(self, call: _Call | None) -> Sequence[StreamChunk]:
        if call is None or not call.first_input:
            return ()
        whole, call.first_input = call.first_input, None
        return (ToolCallDelta(call.block, call.id, call.name, well_formed(arguments_text(whole))),)

    def _end(self, ending: Ending) -> None:
        if ending.get("stop_reason"):
            self.complete = True
            if self._ending.get("stop_reason") not in (*_FAILED, "max_tokens"):  # A later reason does not undo those.
                self._ending = ending

    def _count(self, wire: WireUsage | None) -> None:
        """Counts are running totals. Zeros are placeholders, unless they stand beside a real count."""
        if not wire:
            return
        counts = {name: count for key, name in _PROMPT_COUNTS.items() if isinstance(count := wire.get(key), int)}
        counts = counts if any(counts.values()) else {}
        if output := wire.get("output_tokens"):
            counts["output_tokens"] = output
        if thinking := (wire.get("output_tokens_details") or {}).get("thinking_tokens"):
            counts["reasoning_tokens"] = thinking
        self._usage = replace(self._usage or Usage(), **counts)

    def finish(self) -> Iterator[StreamChunk]:
        for block in self._blocks:
            if isinstance(block, _Call):
                yield from self._whole_input(block)
        if self._usage is not None:
            yield UsageChunk(self._usage)
        reason = self._ending.get("stop_reason") or ""
        if failure := self._failure(reason):
            yield Finish.failed(failure)
        else:
            state = replay.state_of([block.entry() if isinstance(block, _Thought) else None for block in self._blocks])
            yield Finish(FinishReason("max-tokens" if reason == "max_tokens" else "stop"), state)

    def _failure(self, reason: str) -> Failure | None:
        if reason in _FAILED:
            why = " ".join(well_formed((self._ending.get("stop_details") or {}).get("explanation") or "").split())
            return Failure(_FAILED[reason], f"The answer was stopped with the reason {reason!r}. {why}".rstrip())
        if reason == "max_tokens":
            return None
        if any(isinstance(block, _Call) and not block.name for block in self._blocks):
            return malformed("a tool call has no name").failure
        if all(isinstance(block, _Thought) and not block.parts for block in self._blocks):
            return Failure("EMPTY_RESPONSE", "The answer is empty.")
        return None
