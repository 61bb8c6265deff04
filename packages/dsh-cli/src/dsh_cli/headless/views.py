"""A turn as text for people, and as JSON lines for programs."""

import json
import sys
from dataclasses import asdict

from dsh_agent import AgentEvent, Event, RunResult
from dsh_base import describe_event, describe_usage, summarise_call, summarise_result
from dsh_llm import Usage

from ..safe_text import one_line, plain
from .console import Console


class TextView:
    def __init__(self, console: Console, *, show_reasoning: bool) -> None:
        self._console = console
        self._show_reasoning = show_reasoning
        self._thinking = False
        self._said: list[str] = []
        self._printed = ""
        """What a failed attempt left on stdout, and how much of it the retry has repeated."""
        self._repeated = 0
        self._calls: set[str] = set()
        self._needed = ""

    def show(self, event: AgentEvent) -> None:
        if isinstance(event, Event):
            self._show_logged(event)
        elif event.type == "text-delta":
            self._said.append(event.text)
            self._console.write(sys.stdout, plain(self._unprinted(event.text) if self._printed else event.text))
        elif event.type == "reasoning-delta":
            if self._show_reasoning:
                self._console.write(sys.stderr, plain(event.text))
            elif not self._thinking and sys.stderr.isatty():
                self._console.note("thinking...")
            self._thinking = True

    def _unprinted(self, text: str) -> str:
        """Output cannot be taken back, so a retry prints only what goes beyond it, or starts afresh."""
        expected = self._printed[self._repeated : self._repeated + len(text)]
        if not text.startswith(expected):
            return self._restart()
        self._repeated += len(expected)
        if self._repeated == len(self._printed):
            self._printed = ""
        return text[len(expected) :]

    def _restart(self) -> str:
        self._printed = ""
        self._console.note("dsh: The retry gave a different answer, which starts again here.")
        return "".join(self._said)

    def _show_logged(self, event: Event) -> None:
        data = event.data
        if event.type == "assistant/message":
            if self._printed and not data.get("interrupted"):
                self._console.write(sys.stdout, plain(self._restart()))
            self._said, self._thinking = [], False
            self._console.end_line()
        elif event.type == "tool/call":
            self._calls.add(data["call_id"])
            self._console.note(one_line(f"> {summarise_call(data['name'], data['arguments'])}"))
        elif event.type == "tool/result":
            if (result := summarise_result(event)).status != "done" or result.diff:
                self._console.note("  " + one_line(result.brief, 400))
        elif event.type == "approval/decided" and data["outcome"] == "unavailable" and self._needed:
            self._console.note("  " + one_line(self._needed, 400))
        elif event.type == "approval/asked":
            # It goes under its call. Whoever asks outside of one says what became of it.
            self._needed = data["reason"] if data["call_id"] in self._calls else ""
        elif event.type == "request/error":
            self._printed, self._repeated, self._said = self._printed or "".join(self._said), 0, []
        elif event.type != "turn/end" and (notice := describe_event(event)):  # A bad end is raised, and printed last.
            indent = "  " if event.type.startswith("subagent/") else "dsh: "
            self._console.aside(indent + one_line(notice.text, 160 if notice.level == "info" else 600))

    def end(self, result: RunResult[object]) -> None:
        tokens = f"Tokens: {describe_usage(result.usage)}. " if result.usage.total_tokens else ""
        self._console.note(f"{tokens}Go on with --session {result.session_id}")

    def answer(self, text: str, session_id: str) -> None:
        """What a slash command said, with no turn."""
        self._console.write(sys.stdout, plain(text))


class JsonView:
    def __init__(self, console: Console) -> None:
        self._console = console

    def show(self, event: AgentEvent) -> None:
        self._print({"type": event.type} | {name: getattr(event, name) for name in event.__match_args__})

    def end(self, result: RunResult[object]) -> None:
        facts = {"text": result.text, "session_id": result.session_id, "steps": result.steps}
        self._print({"type": "result", **facts, "usage": asdict(result.usage)})

    def answer(self, text: str, session_id: str) -> None:
        self.end(RunResult(text, Usage(), session_id, steps=0))

    def _print(self, value: dict[str, object]) -> None:
        self._console.write(sys.stdout, json.dumps(value) + "\n")  # ASCII, so that no control gets through.
