"""A session's events as rows: those that go into the scrollback, and those that still change."""

import time
from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

from dsh_agent import Event
from dsh_base import CallSummary, describe_event, summarise_call, summarise_result
from dsh_llm import Delta
from rich.text import Text

from ..safe_text import one_line
from .cards import Fold, call_line, todo_rows, tool_rows, user_rows
from .paint import hang, labelled, text
from .plugin import Chat
from .streaming import MarkdownStream

_LEVELS = {"info": ("· ", "dim"), "warning": ("! ", "yellow"), "error": ("✗ ", "red")}
_SPINNER = "⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏"

Card = Callable[[Fold], list[Text]]


class View:
    def __init__(self, width: Callable[[], int], config: Callable[[], Chat.Config]) -> None:
        self._width = width
        self._config = config
        self._done: list[Text] = []
        self._folded: deque[Card] = deque(maxlen=50)
        self._answer: MarkdownStream | None = None
        self._answer_began = False
        self._reasoning: list[str] = []
        self._streamed = False
        self._calls: dict[str, CallSummary] = {}
        self._progress: dict[str, str] = {}
        self._queued: dict[int, str] = {}
        self._approved = ""
        self._activity = ""
        self._since = 0.0

    def print(self, rows: list[Text], *, gap: bool = True) -> None:
        self._settle()
        self._done += [Text()] * gap + rows

    def say(self, message: str, level: str = "info") -> None:
        mark, style = _LEVELS[level]
        self.print(labelled(mark, message, self._width(), style))

    def busy(self, activity: str) -> None:
        """Show that something runs, or with no words that nothing does."""
        self._since = self._since if self._activity else time.monotonic()
        self._activity = activity

    def rest(self) -> None:
        """Nothing runs any more."""
        self._end_reply()
        self._calls.clear()
        self._queued.clear()
        self.busy("")

    @property
    def is_busy(self) -> bool:
        return bool(self._activity)

    def unfold(self) -> None:
        """Print in full the newest thing that is folded."""
        if self._folded:
            self.print(self._folded.pop()(Fold(self._width(), None)))
        else:
            self.say("Nothing more is folded.")

    def take(self) -> list[Text]:
        """The rows for the scrollback since the last call."""
        self._settle()
        rows, self._done = self._done, []
        return rows

    def live(self) -> list[Text]:
        width = self._width()
        rows = self._answer.unsettled(width) if self._answer else []
        rows = [Text()] * (bool(rows) and not self._answer_began) + rows
        if not self._activity:
            return rows
        rows.append(Text())
        for call_id, call in self._calls.items():
            rows += hang(Text("○ ", "dim"), [call_line(call, width - 2)])
            if call_id in self._progress:
                rows.append(text(f"  └ {one_line(self._progress[call_id], width - 4)}", "dim"))
        rows += [text(f"> {one_line(said, width - 12)} (queued)", "dim") for said in self._queued.values()]
        seconds = time.monotonic() - self._since
        line = Text.assemble(
            (f"{_SPINNER[int(seconds * 8) % 10]} {self._activity}", "blue"), (f" {seconds:.0f} s", "dim")
        )
        if thought := " ".join("".join(self._reasoning[-60:])[-width:].split()):
            line.append(text(f"  {thought[-max(width - line.cell_len - 3, 1) :]}", "dim italic"))
            line.truncate(width)
        return [*rows, line]

    def delta(self, delta: Delta) -> None:
        self._streamed = True
        if delta.type == "reasoning-delta":
            self._think(delta.text)
        elif delta.type == "text-delta":
            self._write(delta.text)
        else:
            self._activity = "Writing a tool call"

    def event(self, event: Event) -> None:
        data = event.data
        match event.type:
            case "turn/start" | "step/start":
                self.busy("Waiting for the model")
            case "user/queued":
                self._queued[event.seq] = data["message"]["content"][0].get("text", "")
            case "user/dropped":
                self.say(f"Not sent: {one_line(self._queued.pop(data['queued'], ''))}")
            case "user/message" if "source" not in data:
                self._queued.pop(data.get("queued", -1), None)
                self._card(partial(user_rows, data["message"]))
            case "assistant/message":
                self._message(data)
            case "request/error":
                self._end_reply()
            case "approval/asked":
                self._approved = data["subject"]
            case "tool/call":
                self._calls[data["call_id"]] = summarise_call(data["name"], data["arguments"])
                self.busy("Running")
            case "tool/result":
                call = self._calls.pop(data["call_id"], None) or summarise_call(data["name"], "")
                self._progress.pop(data["call_id"], None)
                result = summarise_result(event)
                if call.tool != "todo_write" or result.status != "done":  # The list itself has said it all.
                    self._card(partial(tool_rows, call, result, approved=self._approved))
                self._approved = ""
            case "todo/write":
                self.print(todo_rows(data.get("todos", ()), self._width()))
            case "turn/end":
                self.rest()
        if (notice := describe_event(event)) is None:
            return
        if event.type.startswith("subagent/"):
            self._progress[data["call_id"]] = notice.text
        elif notice.kind == "compacting":
            self._activity = self._activity and "Compacting"
        elif notice.kind != "forked":
            self.say(notice.text, notice.level)

    def _card(self, card: Card) -> None:
        fold = Fold(self._width(), self._config())
        self.print(card(fold))
        if fold.folded:
            self._folded.append(card)

    def _message(self, data: Mapping[str, Any]) -> None:
        for block in () if self._streamed else data["message"]["content"]:
            if block["type"] in ("text", "reasoning"):
                (self._write if block["type"] == "text" else self._think)(block["text"])
        self._end_reply()

    def _think(self, piece: str) -> None:
        if self._answer is not None:
            self._end_answer()
        self._reasoning.append(piece)
        self._activity = "Thinking"

    def _write(self, piece: str) -> None:
        if self._answer is None:
            self._end_reasoning()
            self._answer, self._activity = MarkdownStream(), "Answering"
        self._answer.add(piece)

    def _end_reply(self) -> None:
        self._end_reasoning()
        self._end_answer()
        self._streamed = False

    def _end_reasoning(self) -> None:
        thought, self._reasoning = "".join(self._reasoning).strip(), []

        def card(fold: Fold) -> list[Text]:
            if fold.config and not fold.config.show_reasoning:
                fold.folded = True
                return [Text(f"∴ Thought for {len(thought):,} characters (Ctrl-O)", "dim italic")]
            return hang(Text("∴ ", "dim"), Fold(fold.width, None).rows(thought, 0, 2, "dim italic"))

        if thought:
            self._card(card)

    def _end_answer(self) -> None:
        self._settle(final=True)
        self._answer, self._answer_began = None, False

    def _settle(self, *, final: bool = False) -> None:
        if self._answer is not None and (rows := self._answer.settled(self._width(), final=final)):
            self._done += [Text()] * (not self._answer_began) + rows
            self._answer_began = True
