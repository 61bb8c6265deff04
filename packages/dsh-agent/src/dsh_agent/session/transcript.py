"""What a log means: the history that the model sees, and what is still open."""

from collections.abc import Iterable, Mapping
from typing import Any

from dsh_llm import Assembler, Message, ReasoningDelta, TextDelta, ToolCallBlock, Usage

from .event import Event, decode_message

MESSAGE_EVENTS = frozenset({"user/message", "assistant/message", "tool/result"})


class Transcript:
    """A fold over events, each of which costs the same however long the log is. Unknown types are skipped."""

    def __init__(self, images: Mapping[str, bytes]) -> None:
        self.header: Mapping[str, Any] = {}
        """The latest request's model, system prompt, tools and settings."""
        self.turn = 0
        self.step = 0
        self.in_turn = False
        self.in_step = False
        self.turn_usage = Usage()
        self.answer = ""
        """The text of this turn's latest assistant message."""
        self.partial: Assembler | None = None
        """What has been logged of a reply that has no message yet."""
        self.unanswered: dict[str, ToolCallBlock] = {}
        self.started: set[str] = set()
        self._images = images
        self._messages: list[Message] = []
        self._snapshot: tuple[Message, ...] | None = None

    @property
    def messages(self) -> tuple[Message, ...]:
        """The same tuple until the history changes, so that comparing a request with it is free."""
        if self._snapshot is None:
            self._snapshot = tuple(self._messages)
        return self._snapshot

    def apply(self, event: Event) -> None:
        kind, data = event.type, event.data
        if kind in MESSAGE_EVENTS:
            self._add(decode_message(data["message"], self._images))
        elif kind == "assistant/chunk":
            self.partial = self.partial or Assembler()
            for piece in data["blocks"]:
                delta = TextDelta if piece["type"] == "text" else ReasoningDelta
                self.partial.push(delta(piece["index"], piece["text"]))
        elif kind == "tool/call":
            self.started.add(data["call_id"])
        elif kind == "step/start":
            self.step, self.in_step = data["step"], True
        elif kind == "step/end":
            self.in_step, self.partial = False, None
        elif kind == "turn/start":
            self.turn, self.step, self.in_turn = data["turn"], 0, True
            self.turn_usage, self.answer = Usage(), ""
        elif kind == "turn/end":
            self.in_turn = False
        elif kind == "request/header":
            self.header = data["header"]
        elif kind == "request/error":
            self.partial = None
        if kind in ("assistant/message", "request/error") and (usage := data.get("usage")):
            self.turn_usage += Usage(**usage)

    def _add(self, message: Message) -> None:
        if message.role == "assistant":
            self.partial, self.answer = None, message.text
            self.unanswered = {call.id: call for call in message.tool_calls}
            self.started = set()
        for block in message.content:
            if block.type == "tool-result":
                self.unanswered.pop(block.tool_call_id, None)
        if message.content:  # Providers refuse an empty message.
            self._messages.append(message)
            self._snapshot = None


def derive_messages(events: Iterable[Event], images: Mapping[str, bytes] | None = None) -> tuple[Message, ...]:
    """The history that a model would be sent after these events."""
    transcript = Transcript(images or {})
    for event in events:
        transcript.apply(event)
    return transcript.messages
