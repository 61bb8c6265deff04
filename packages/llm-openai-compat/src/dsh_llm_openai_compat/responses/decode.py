"""Read a Responses stream. Each output item that has content is one block."""

import json
from collections import Counter
from collections.abc import Iterable, Iterator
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
    UsageChunk,
    describe_invalid,
    new_call_id,
    well_formed,
)
from dsh_wire import Decoder, arguments_text, classify, malformed
from dsh_wire.chat import read_usage, refused
from pydantic import ValidationError

from .items import KINDS, Item, Items, texts
from .shapes import EVENT, ITEM, RESPONSE, WireEvent, WireItem, WireResponse

_STREAMS = {
    "response.output_text": "message",
    "response.reasoning_text": "reasoning",
    "response.reasoning_summary_text": "reasoning",
    "response.reasoning": "reasoning",
    "response.function_call_arguments": "function_call",
}
_DELTAS = {f"{name}.delta": kind for name, kind in _STREAMS.items()}
_PART_ENDS = {f"{name}.done": f"{name}.delta" for name in _STREAMS}
_ENDS = {f"response.{status}": status for status in ("completed", "incomplete", "failed", "cancelled", "done")}
_CUT = ("max_output_tokens", "max_tokens", "length", "")
_BETWEEN_THOUGHTS = "\n\n"


class ResponsesDecoder(Decoder):
    def __init__(self, silent_cap: int | None = None) -> None:
        """An answer of `silent_cap` tokens was cut short, even if the server calls it complete."""
        self._silent_cap = silent_cap
        self._items = Items()
        self._blocks = 0
        self._refusal = ""
        self._response: WireResponse = {}
        self._status = ""
        self._run: tuple[WireEvent, Item] | None = None
        """The last delta event without its text, and its item."""

    def feed(self, data: str) -> Iterable[StreamChunk]:
        if data[0] != "{" and data.strip() in ("[DONE]", ""):
            # Gateways end a broken stream with this too, so it counts only after whole items.
            self.done = "D" in data and bool(self._items.all) and all(item.closed for item in self._items.all)
            return ()
        event = self.parse(EVENT, data) or {}
        text = event.pop("delta", None)
        # Nearly every event goes on where the last left off.
        if (run := self._run) and event == run[0] and text and isinstance(text, str):
            return (self._emit(run[1], text),)
        self._run = None
        name = event.get("type") or ""
        if name in _DELTAS:
            return self._delta(name, event, text)
        if name in ("response.refusal.delta", "response.refusal.done"):
            self._refusal = str(event.get("refusal") or self._refusal or text or "")
        if name == "error" or event.get("error"):
            raise LlmError.of(classify(data))
        if "choices" in event:
            raise malformed("it is a chat completion. Set `api: chat` for this route")
        return list(self._other(name, event))

    def document(self, text: str) -> Iterable[StreamChunk]:
        response = self.parse(RESPONSE, text)
        if response.get("output") is None and not response.get("error"):
            raise malformed("it is JSON, but not a response")
        return list(self._end(response, "completed"))

    def _delta(self, name: str, event: WireEvent, text: object, *, whole: bool = False) -> Iterable[StreamChunk]:
        if not text:
            return ()
        if not isinstance(text, str):
            raise malformed(f"{name} holds no text")
        item = self._items.find(_DELTAS[name], event.get("output_index"), event.get("item_id"))
        part = (name, event.get("summary_index") or event.get("content_index") or 0)
        if part not in item.parts:
            item.parts.add(part)
            if item.pieces and item.kind == "reasoning":
                text = _BETWEEN_THOUGHTS + text
        elif whole:
            return ()
        self._run = None if whole else (event, item)
        return (self._emit(item, text),)

    def _emit(self, item: Item, text: str) -> StreamChunk:
        if item.block is None:
            item.block = self._blocks
            self._blocks += 1
        item.pieces.append(text)
        if item.kind == "message":
            return TextDelta(item.block, text)
        if item.kind == "reasoning":
            return ReasoningDelta(item.block, text)
        item.call_id = item.call_id or new_call_id()
        return ToolCallDelta(item.block, item.call_id, item.name, text)

    def _other(self, name: str, event: WireEvent) -> Iterator[StreamChunk]:
        index = event.get("output_index")
        if name == "response.function_call_arguments.done":
            item = self._items.find("function_call", index, event.get("item_id"))
            yield from self._settle(item, arguments_text(event.get("arguments")))
        elif name in _PART_ENDS:
            yield from self._delta(_PART_ENDS[name], event, event.get("text"), whole=True)
        elif name in _ENDS:
            yield from self._end(event.get("response") or {}, _ENDS[name])
        elif (raw := event.get("item")) and (kind := raw.get("type")) in KINDS:
            wire = _item(raw)
            if name == "response.output_item.added":
                wire.pop("encrypted_content", None)  # It may be incomplete until the item is done.
                item = self._items.add(kind, index, wire.get("id"), wire.get("call_id"))
                yield from self._describe(item, wire)
            elif name == "response.output_item.done":
                yield from self._close(self._items.find(kind, index, wire.get("id") or wire.get("call_id")), wire)

    def _describe(self, item: Item, wire: WireItem) -> Iterator[StreamChunk]:
        # A blob is bound to the id that came with it, and the closing list can give both anew.
        if not item.wire.get("encrypted_content"):
            item.wire = ITEM.validate_python({**item.wire, **{key: value for key, value in wire.items() if value}})
        if item.kind == "function_call" and not (item.closed and item.name):
            known = item.call_id, item.name
            item.call_id, item.name = wire.get("call_id") or item.call_id, wire.get("name") or item.name
            if known != (item.call_id, item.name):
                yield self._emit(item, "")

    def _close(self, item: Item, wire: WireItem) -> Iterator[StreamChunk]:
        yield from self._describe(item, wire)
        item.closed = True
        content = wire.get("content")
        if item.kind == "function_call":
            whole = arguments_text(item.wire.get("arguments") if not item.text else wire.get("arguments"))
        elif item.kind == "reasoning":
            whole = _BETWEEN_THOUGHTS.join(texts(content) or texts(wire.get("summary")))
        else:
            whole = "".join(texts(content))
            if isinstance(content, list):
                self._refusal = "".join(part.get("refusal") or "" for part in content) or self._refusal
        yield from self._settle(item, whole)

    def _settle(self, item: Item, whole: str) -> Iterator[StreamChunk]:
        """Send whatever of an item's final text its deltas left out."""
        sent, whole = item.text, well_formed(whole)
        if whole.startswith(sent):
            if len(whole) > len(sent):
                yield self._emit(item, whole[len(sent) :])
        elif item.kind == "function_call" and whole and not _same_json(sent, whole):
            raise malformed("a tool call's deltas differ from its final arguments")

    def _end(self, response: WireResponse, status: str) -> Iterator[StreamChunk]:
        self._response = response
        self._status = status if status in ("incomplete", "failed") else response.get("status") or status
        written = (response.get("usage") or {}).get("output_tokens") or 0
        if self._status == "completed" and self._silent_cap is not None and written >= self._silent_cap:
            self._status = "incomplete"
        seen: Counter[str] = Counter()
        for raw in response.get("output") or ():
            if (kind := raw.get("type")) in KINDS:
                wire = _item(raw)
                yield from self._close(self._items.find_final(kind, seen[kind], wire), wire)
                seen[kind] += 1
        self.done = True

    def finish(self) -> Iterator[StreamChunk]:
        if usage := self._response.get("usage"):
            yield UsageChunk(
                read_usage(
                    {
                        "prompt_tokens": usage.get("input_tokens"),
                        "completion_tokens": usage.get("output_tokens"),
                        "total_tokens": usage.get("total_tokens"),
                        "prompt_tokens_details": usage.get("input_tokens_details"),
                        "completion_tokens_details": usage.get("output_tokens_details"),
                    }
                )
            )
        if failure := self._failure():
            yield Finish.failed(failure)
        else:
            reason = FinishReason("max-tokens" if self._status == "incomplete" else "stop")
            yield Finish(reason, self._items.state(self._blocks))

    def _failure(self) -> Failure | None:
        if error := self._response.get("error"):
            return classify(error)
        if self._refusal:
            return refused(self._refusal)
        if self._status == "incomplete":
            reason = (self._response.get("incomplete_details") or {}).get("reason") or ""
            return None if reason in _CUT else classify(f"The answer was stopped with the reason {reason!r}.")
        if self._status in ("failed", "cancelled", "queued"):
            return Failure("SERVER", f"The response ended as {self._status!r}.")
        if any(item.kind == "function_call" and not item.name for item in self._items.all):
            return malformed("a tool call has no name").failure
        return None if self._blocks else Failure("EMPTY_RESPONSE", "The answer is empty.")


def _item(raw: dict[str, Any]) -> WireItem:
    try:
        return ITEM.validate_python(raw)
    except ValidationError as error:
        raise malformed(f"an output item has an unexpected shape ({describe_invalid(error)})") from None


def _same_json(one: str, other: str) -> bool:
    try:
        return bool(json.loads(one) == json.loads(other))
    except (ValueError, RecursionError):
        return False
