"""Read a Chat Completions response."""

import itertools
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
    Usage,
    UsageChunk,
    well_formed,
)

from ..decoder import Decoder, malformed
from ..errors import classify
from .calls import Calls
from .replay import Recorder
from .shapes import EVENT, WireDelta, WireUsage

_CUT = {"length", "max_tokens", "model_length"}
_FAILED = {
    **dict.fromkeys(["content_filter", "sensitive", "safety", "recitation", "prohibited_content"], "CONTENT_FILTER"),
    **dict.fromkeys(["refusal", "blocklist", "spii", "guardrail_intervened"], "CONTENT_FILTER"),
    **dict.fromkeys(["error", "network_error", "abort", "aborted", "insufficient_system_resource"], "SERVER"),
    "malformed_function_call": "SERVER",
    "model_context_window_exceeded": "CONTEXT_WINDOW_EXCEEDED",
}


class ChatDecoder(Decoder):
    """A completion has at most one text block, one reasoning block, and its calls.

    With `keep_state`, the finish carries what a `ChatDialect` with `replay_model` sends back.
    """

    def __init__(self, *, keep_state: bool = False) -> None:
        self._recorder = Recorder() if keep_state else None
        self._new_block = itertools.count().__next__
        self._calls = Calls(self._new_block)
        self._text: int | None = None
        self._reasoning: int | None = None
        self._refusal: list[str] = []
        self._reason = ""
        self._usage: WireUsage | None = None

    def feed(self, data: str) -> list[StreamChunk]:
        chunks: list[StreamChunk] = []
        if data[0] != "{" and data.strip() in ("[DONE]", ""):
            self.done = not data.isspace()
            return chunks
        event = self.parse(EVENT, data) or {}
        if error := event.get("error"):
            raise LlmError.of(classify(error))
        if not (choices := event.get("choices")):
            self._usage = event.get("usage") or self._usage
            return chunks
        choice = choices[0]
        if error := choice.get("error"):
            raise LlmError.of(classify(error))
        if delta := choice.get("delta"):
            self._read(delta, chunks)
        if usage := event.get("usage") or choice.get("usage"):
            self._usage = usage
        if reason := choice.get("finish_reason"):
            self._finished(reason)
        return chunks

    def document(self, text: str) -> list[StreamChunk]:
        choices = (self.parse(EVENT, text) or {}).get("choices")
        if not choices:
            raise LlmError.of(classify(text)) if "error" in text else malformed("it is JSON, but not a completion")
        chunks = self.feed(text)
        message = choices[0].get("message") or {}
        for index, call in enumerate(message.get("tool_calls") or ()):
            call["index"] = index
        self._read(message, chunks)
        self.done = True
        return chunks

    def _read(self, delta: WireDelta, chunks: list[StreamChunk]) -> None:
        if thought := delta.get("reasoning_content") or delta.get("reasoning"):
            chunks.append(self._think(thought))
        if (thought or "reasoning_details" in delta) and self._recorder is not None:
            self._recorder.add(delta)
        if content := delta.get("content"):
            if isinstance(content, str):
                chunks.append(self._say(content))
            else:
                chunks += self._parts(content, thinking=False)
        if fragments := delta.get("tool_calls"):
            if self.complete and self._reason not in _CUT and self._reason not in _FAILED:
                self.complete = False  # Some finish after each call, and this one may yet be cut.
            for fragment in fragments:
                if chunk := self._calls.add(fragment):
                    chunks.append(chunk)
        if refusal := delta.get("refusal"):
            self._refusal.append(refusal)

    def _say(self, text: str) -> TextDelta:
        if self._text is None:
            self._text = self._new_block()
        return TextDelta(self._text, text)

    def _think(self, text: str) -> ReasoningDelta:
        if self._reasoning is None:
            self._reasoning = self._new_block()
        return ReasoningDelta(self._reasoning, text)

    def _parts(self, content: Any, *, thinking: bool) -> Iterator[StreamChunk]:
        """Mistral sends content as typed parts, with thinking nested inside."""
        if isinstance(content, str):
            yield self._think(content) if thinking else self._say(content)
        elif isinstance(content, list):
            for part in filter(None, content):
                yield from self._parts(part, thinking=thinking)
        elif not isinstance(content, dict):
            raise malformed("`content` is neither text nor a list of parts")
        elif inner := content.get("thinking") or content.get("text"):
            yield from self._parts(inner, thinking=thinking or content.get("type") == "thinking")

    def _finished(self, reason: str) -> None:
        self.complete = True
        if self._reason not in _CUT and self._reason not in _FAILED:  # A later "stop" does not undo those.
            self._reason = reason.lower()

    def finish(self) -> Iterator[StreamChunk]:
        if self._usage is not None:
            yield UsageChunk(read_usage(self._usage))
        if failure := self._failure():
            yield Finish.failed(failure)
            return
        cut, blocks = self._reason in _CUT, self._new_block()
        state = self._recorder.state(blocks, self._calls.all, cut=cut) if self._recorder else None
        yield Finish(FinishReason("max-tokens" if cut else "stop"), state)

    def _failure(self) -> Failure | None:
        if self._refusal:
            return refused("".join(self._refusal))
        if self._reason in _FAILED:
            return Failure(_FAILED[self._reason], f"The answer was stopped with the reason {self._reason!r}.")
        if self._reason in _CUT:
            return None
        if any(not call.name for call in self._calls.all):
            return malformed("a tool call has no name").failure
        if self._text is None and self._reasoning is None and not self._calls.all:
            return Failure("EMPTY_RESPONSE", "The answer is empty.")
        return None


def refused(words: str) -> Failure:
    """The failure for a refusal, in the model's own words."""
    return Failure("CONTENT_FILTER", f"The model refused: {' '.join(well_formed(words).split())}")


def read_usage(wire: WireUsage) -> Usage:
    """Disjoint counts, from figures that overlap."""
    prompt, details = wire.get("prompt_tokens") or 0, wire.get("prompt_tokens_details") or {}
    read = details.get("cached_tokens") or wire.get("prompt_cache_hit_tokens") or wire.get("cached_tokens") or 0
    written = details.get("cache_write_tokens") or wire.get("cache_creation_input_tokens") or 0
    reasoning = (wire.get("completion_tokens_details") or {}).get("reasoning_tokens") or 0
    # Some leave reasoning out of the completion, which the total or the sizes then give away.
    output = max(wire.get("completion_tokens") or 0, (wire.get("total_tokens") or 0) - prompt)
    if reasoning > output:
        output += reasoning
    return Usage(max(prompt - read - written, 0), output, read, written, reasoning)
