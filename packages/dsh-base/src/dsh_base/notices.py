"""What happens around the conversation, in words: retries, fallbacks, compaction, limits and subagents."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from dsh_agent import Event

from .summaries import summarise_call


@dataclass(frozen=True, slots=True)
class Notice:
    """Something to tell the user that is no message, such as a retry."""

    kind: str
    """Which sentence it is. With `facts`, that is enough to say it in another language."""
    level: Literal["info", "warning", "error"]
    text: str
    """In English. It may quote a model or a server, so escape it."""
    facts: Mapping[str, Any]


def describe_event(event: Event) -> Notice | None:
    """What to tell the user about a log event; `None` for messages, tool calls and bookkeeping."""
    data = event.data

    def notice(kind: str, level: Literal["info", "warning", "error"], text: str, **facts: Any) -> Notice:
        return Notice(kind, level, text.format_map(facts), facts)

    def take(*names: str) -> dict[str, Any]:
        return {name: data.get(name) for name in names}

    match event.type:
        case "llm/retry":
            facts = {**_failure(data), "retry": data["retry"], "seconds": data["delay_ms"] / 1000}
            return notice("retry", "warning", "{message} Retrying in {seconds:.1f} s.", **facts)
        case "llm/fallback":
            text = "{failed} failed: {message} {model} takes over for this turn."
            return notice("fallback", "warning", text, **_failure(data), failed=data["failed"][-1], **take("model"))
        case "compaction/start":
            text = "Compacting the history, which has about {tokens:,} tokens."
            return notice("compacting", "info", text, **take("tokens", "cause"))
        case "compaction/end" if data.get("error"):
            text = "The history was not compacted in full: {message}"
            return notice("compaction-failed", "warning", text, message=data["error"], **take("tokens"))
        case "compaction/end":
            return notice("compacted", "info", "The history now has about {tokens:,} tokens.", **take("tokens"))
        case "subagent/start":
            text = "Subagent started on {model}: {title}"
            return notice("subagent-started", "info", text, **take("call_id", "session", "title", "model"))
        case "subagent/progress":
            call = str(summarise_call(data["tool"], data["arguments"]))
            text = "Subagent, step {step}: {call}"
            return notice("subagent-step", "info", text, **take("call_id", "session", "step"), call=call)
        case "subagent/end":
            facts, steps = take("call_id", "session", "reason", "steps"), "step" if data["steps"] == 1 else "steps"
            if data["reason"] == "completed":
                return notice("subagent-finished", "info", f"Subagent finished in {{steps}} {steps}.", **facts)
            return notice("subagent-stopped", "warning", f"Subagent stopped after {{steps}} {steps}.", **facts)
        case "session/forked":
            text = "Forked from session {source} after turn {turns}."
            return notice("forked", "info", text, **take("source", "turns"))
        case "turn/end" if data["reason"] == "aborted":
            return notice("stopped", "info", "Stopped.")
        case "turn/end" if data["reason"] == "interrupted":
            return notice("interrupted", "warning", "This turn was cut off when dsh ended.")
        case "turn/end" if data["reason"] == "error":
            return notice("failed", "error", "{message}", **take("code", "message"))
        case "turn/end" if data["reason"] != "completed":
            return notice("limit", "warning", "{message}", **take("reason", "message"))
    return None


def _failure(data: Mapping[str, Any]) -> dict[str, Any]:
    message = data["failure"]["message"].rstrip()
    return {"code": data["failure"]["code"], "message": message if message.endswith(tuple(".!?。")) else f"{message}."}
