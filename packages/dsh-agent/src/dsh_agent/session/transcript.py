"""What a log means: the history that the model sees, what was spent, and what is still open."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import Any, TypeAlias

from dsh_llm import Assembler, GenerateOptions, Message, ReasoningDelta, TextDelta, ToolCallBlock, Usage

from .event import Event, decode_message, decode_request
from .history import History

TITLE_CHARS = 60

Data: TypeAlias = Mapping[str, Any]


@dataclass(frozen=True, slots=True, weakref_slot=True, eq=False)
class Spent:
    """One request's tokens."""

    turn: int
    time: int
    provider: str
    model: str
    usage: Usage | None
    """`None` if the provider did not say."""


class Transcript:
    """A fold over events, each of which costs the same however long the log is. Unknown types change nothing."""

    def __init__(self, images: Mapping[str, bytes]) -> None:
        self._history = History()
        self.header: Data = {}
        """The latest request's model, system prompt, tools and settings."""
        self.latest: dict[str, Event] = {}
        """The newest event of each type. A plugin keeps its state here by logging it."""
        self.title = ""
        self.turn = 0
        self.step = 0
        self.in_turn = False
        self.in_step = False
        self.prompts = 0
        """How many messages a person has sent."""
        self.spent: list[Spent] = []
        """Each request, with those that were a subagent's."""
        self.usage = Usage()
        """The whole session's tokens."""
        self.turn_spent: list[Spent] = []
        self.turn_usage = Usage()
        self.turn_steps = 0
        """This turn's steps, with those of its subagents."""
        self.answer = ""
        """The text of this turn's latest assistant message."""
        self.partial: Assembler | None = None
        """What has been logged of a reply that has no message yet."""
        self.unanswered: dict[str, ToolCallBlock] = {}
        """The calls that have no result yet, by id."""
        self.started: set[str] = set()
        """The ids of this step's calls that have begun."""
        self.queued: dict[int, Message] = {}
        """What was sent during a turn and is not in the history yet, by the `seq` of its "user/queued"."""
        self._images = images

    @property
    def messages(self) -> tuple[Message, ...]:
        """The history that the model sees."""
        return self._history.messages

    def request(self) -> GenerateOptions:
        """The request that the log derives now. Just before an "assistant/message", it is the one that was sent."""
        return decode_request(self.header, self.messages)

    def apply(self, event: Event) -> None:
        """Take in the next event."""
        if (handler := _HANDLERS.get(event.type)) is not None:
            handler(self, event.data, event)
        self.latest[event.type] = event

    def _turn_start(self, data: Data, event: Event) -> None:
        self.turn, self.step, self.in_turn = data["turn"], 0, True
        self.turn_spent, self.turn_usage, self.turn_steps, self.answer = [], Usage(), 0, ""

    def _turn_end(self, data: Data, event: Event) -> None:
        self.in_turn = False

    def _step_start(self, data: Data, event: Event) -> None:
        self.step, self.in_step = data["step"], True
        self.turn_steps += 1

    def _step_end(self, data: Data, event: Event) -> None:
        self.in_step, self.partial = False, None
        if data.get("cut_off"):
            self._spend(self.header, event)

    def _user_message(self, data: Data, event: Event) -> None:
        message = decode_message(data["message"], self._images)
        self._history.add(message)
        self.queued.pop(data.get("queued", -1), None)
        if data.get("note"):
            self._history.notes[data["source"]] = message
        elif "source" not in data:
            self.prompts += 1
            self.title = self.title or _first_words(message.text)

    def _user_queued(self, data: Data, event: Event) -> None:
        self.queued[event.seq] = decode_message(data["message"], self._images)

    def _user_dropped(self, data: Data, event: Event) -> None:
        self.queued.pop(data["queued"], None)

    def _assistant_chunk(self, data: Data, event: Event) -> None:
        self.partial = self.partial or Assembler()
        for piece in data["blocks"]:
            delta = TextDelta if piece["type"] == "text" else ReasoningDelta
            self.partial.push(delta(piece["index"], piece["text"]))

    def _assistant_message(self, data: Data, event: Event) -> None:
        message = decode_message(data["message"], self._images)
        self._history.add(message)
        self.partial, self.answer, self.started = None, message.text, set()
        self.unanswered = {block.id: block for block in message.content if block.type == "tool-call"}
        if usage := self._spend(self.header, event):
            self._history.measure(usage.total_tokens)

    def _tool_call(self, data: Data, event: Event) -> None:
        self.started.add(data["call_id"])

    def _tool_result(self, data: Data, event: Event) -> None:
        message = decode_message(data["message"], self._images)
        self._history.add(message)
        for block in message.content:
            if block.type == "tool-result":
                self.unanswered.pop(block.tool_call_id, None)

    def _request_header(self, data: Data, event: Event) -> None:
        self.header = data["header"]

    def _request_error(self, data: Data, event: Event) -> None:
        self.partial = None
        if data.get("usage"):
            self._spend(self.header, event)

    def _request_usage(self, data: Data, event: Event) -> None:
        self._spend(data, event)
        self.turn_steps += data.get("steps", 0)

    def _compaction_prune(self, data: Data, event: Event) -> None:
        for entry in data["replaced"]:
            self._history.replace(entry["position"], decode_message(entry["message"], self._images))

    def _compaction_summary(self, data: Data, event: Event) -> None:
        self._history.summarise(data["hidden"], decode_message(data["message"], self._images))

    def _session_title(self, data: Data, event: Event) -> None:
        self.title = data["title"]

    def _session_forked(self, data: Data, event: Event) -> None:
        self.spent, self.usage, self.queued = [], Usage(), {}  # They are the original's.

    def _spend(self, route: Data, event: Event) -> Usage | None:
        usage = Usage(**counts) if (counts := event.data.get("usage")) else None
        spent = Spent(self.turn, event.time, route.get("provider", ""), route.get("model", ""), usage)
        self.spent.append(spent)
        self.turn_spent.append(spent)
        if usage is not None:
            self.usage += usage
            self.turn_usage += usage
        return usage


_HANDLERS: dict[str, Callable[[Transcript, Data, Event], None]] = {
    kind: getattr(Transcript, "_" + kind.replace("/", "_"))
    for kind in (
        *("turn/start", "turn/end", "step/start", "step/end", "user/message", "user/queued", "user/dropped"),
        *("assistant/chunk", "assistant/message", "tool/call", "tool/result"),
        *("request/header", "request/error", "request/usage", "compaction/prune", "compaction/summary"),
        *("session/title", "session/forked"),
    )
}


def _first_words(text: str) -> str:
    line = " ".join(text.lstrip()[: TITLE_CHARS * 8].split())
    if len(line) <= TITLE_CHARS:
        return line
    words = line[:TITLE_CHARS].rpartition(" ")[0]
    return f"{words if len(words) > TITLE_CHARS // 2 else line[: TITLE_CHARS - 1]}…"
