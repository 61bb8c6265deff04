"""A turn as text for people, and as JSON lines for programs."""

import json
import sys
from dataclasses import asdict

from dsh_agent import AgentEvent, Event, RunResult

from .console import Console
from .terminal import one_line, plain


class TextView:
    def __init__(self, console: Console, *, show_reasoning: bool) -> None:
        self._console = console
        self._show_reasoning = show_reasoning
        self._thinking = False
        self._said: list[str] = []
        self._printed = ""
        """What a failed attempt left on stdout, and how much of it the retry has repeated."""
        self._repeated = 0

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
            self._console.note(one_line(f"> {data['name']} {data['arguments']}"))
        elif event.type == "tool/result" and data["error"]:
            said = (part.get("text", "") for block in data["message"]["content"] for part in block["content"])
            self._console.note("  " + one_line(" ".join(said)))
        elif event.type == "llm/retry":
            self._printed, self._repeated, self._said = self._printed or "".join(self._said), 0, []
            self._console.aside(f"dsh: {data['failure']['message']} Retrying in {data['delay_ms'] / 1000:.1f} s.")

    def end(self, result: RunResult[object]) -> None:
        usage = result.usage
        cached = f" ({usage.cache_read_tokens:,} cached)" if usage.cache_read_tokens else ""
        tokens = f"{usage.total_tokens - usage.output_tokens:,} tokens in{cached}, {usage.output_tokens:,} out; "
        self._console.note(f"{tokens if usage.total_tokens else ''}go on with --session {result.session_id}")


class JsonView:
    def __init__(self, console: Console) -> None:
        self._console = console

    def show(self, event: AgentEvent) -> None:
        self._print({"type": event.type} | {name: getattr(event, name) for name in event.__match_args__})

    def end(self, result: RunResult[object]) -> None:
        facts = {"text": result.text, "session_id": result.session_id, "steps": result.steps}
        self._print({"type": "result", **facts, "usage": asdict(result.usage)})

    def _print(self, value: dict[str, object]) -> None:
        self._console.write(sys.stdout, json.dumps(value) + "\n")  # ASCII, so that no control gets through.
