"""Read an exported session as turns and steps."""

import json
import re
from collections import defaultdict, deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from dsh_agent import (
    AgentError,
    Decision,
    Event,
    ToolResult,
    Transcript,
    from_jsonl,
)
from dsh_llm import (
    GenerateOptions,
    Message,
)

MAX_EXPORT_BYTES = 512 << 20


@dataclass(slots=True)
class Step:
    request: GenerateOptions
    reply: Event
    message: Message | None
    compactions: list[Event]
    """Logged just before the request."""
    sent: list[tuple[Message, str | None]] = field(default_factory=list)
    """What arrived while it ran, and from which source."""
    results: dict[str, ToolResult] = field(default_factory=dict)
    answers: defaultdict[str, deque[Any]] = field(default_factory=lambda: defaultdict(deque))


@dataclass(slots=True)
class Turn:
    sent: list[tuple[Message, str | None]] = field(default_factory=list)
    steps: deque[Step] = field(default_factory=deque)
    notes: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] | None = None
    """Set if the user changed them for this turn."""
    sandbox: str | None = None
    """The mode that the user chose. In the first turn, it is for the test to set."""
    reason: str = "interrupted"


def read_recording(path: Path) -> tuple[str | None, list[Turn]]:
    """The workspace that the session had, and its turns."""
    if path.stat().st_size > MAX_EXPORT_BYTES:
        raise AgentError(f"{path} is over the limit of {MAX_EXPORT_BYTES >> 20} MiB.", "INVALID_EXPORT")
    data = path.read_bytes()
    try:
        stored = from_jsonl(re.split(r"\r\n?|\n", data.decode(json.detect_encoding(data))), str(path))
    except UnicodeDecodeError:
        raise AgentError(f"{path} is not text. Export the session again, as JSON lines.", "INVALID_EXPORT") from None
    state, turns, compactions, asked = Transcript(stored.images), list[Turn](), list[Event](), dict[str, str]()
    for event in map(Event.of, stored.records):
        try:
            kind, facts, before = event.type, event.data, state.messages
            request = state.request() if kind == "assistant/message" else None
            state.apply(event)
            message = state.messages[-1] if len(state.messages) > len(before) else None
            if kind == "turn/start":
                mode = chosen.data["mode"] if (chosen := state.latest.get("sandbox/mode")) else None
                turns.append(Turn(notes=dict(turns[-1].notes), sandbox=mode) if turns else Turn())
            elif kind in ("compaction/prune", "compaction/summary"):
                compactions.append(event)
            elif request is not None:
                turns[-1].steps.append(Step(request, event, message, compactions))
                compactions = []
            elif kind in ("approval/asked", "question/asked"):
                asked[facts["id"]] = facts["call_id"]
            elif turns:
                _take(turns[-1], event, message, asked, is_first=len(turns) == 1)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise AgentError(f"Event {event.seq} of {path} is damaged: {error!r}.", "INVALID_EXPORT") from None
    if not any(turn.steps for turn in turns):
        raise AgentError(f"{path} has no answer of a model, so there is nothing to replay.", "INVALID_EXPORT")
    return stored.info.workspace, turns


def _take(turn: Turn, event: Event, message: Message | None, asked: dict[str, str], *, is_first: bool) -> None:
    kind, facts, step = event.type, event.data, turn.steps[-1] if turn.steps else None
    if kind == "user/message" and message and facts.get("note"):
        turn.notes[facts["source"]] = message.text
    elif kind == "user/message" and message:
        (step or turn).sent.append((message, facts.get("source")))
    elif kind == "tool/result" and step and message and (block := message.content[0]).type == "tool-result":
        step.results[facts["call_id"]] = ToolResult(block.content, facts["error"], facts.get("meta"))
    elif kind == "approval/decided" and step and facts["outcome"] != "remembered":
        known = facts["outcome"] in ("once", "session", "refused")
        step.answers[asked[facts["id"]]].append(Decision(facts["outcome"], facts["reason"]) if known else None)
    elif kind == "question/answered" and step:
        step.answers[asked[facts["id"]]].append(facts["answer"])
    elif kind == "session/settings" and not is_first:
        turn.settings = {name: value for name, value in facts.items() if name != "system"}
    elif kind == "sandbox/mode" and not is_first and step is None:
        turn.sandbox = facts["mode"]
    elif kind == "turn/end":
        turn.reason = facts["reason"]
