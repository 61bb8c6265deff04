"""A log as a timeline, and the exact request of any step."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from dsh_agent import Event, Transcript
from dsh_base import summarise_call, summarise_result
from dsh_llm import Message

from .http import Json
from .thread import text_of

_LABEL_CHARS = 200


def timeline(events: Sequence[Event]) -> list[Json]:
    """Turns, each with its spans. A span that has no `end` is still open."""
    turns: list[Json] = []
    unended: dict[object, Json] = {}
    header: Mapping[str, Any] = {}

    def begin(key: object, kind: str, label: str, **facts: Any) -> None:
        span = {"kind": kind, "label": label[:_LABEL_CHARS], "start": event.time, "end": None, "status": "running"}
        unended[key] = span | facts
        turns[-1]["spans"].append(unended[key])

    def end(key: object, status: str, **facts: Any) -> None:
        if (span := unended.pop(key, None)) is not None:
            span.update(end=event.time, status=status, **facts)

    def request(step: int, delay: int = 0) -> None:
        begin("request", "request", model(), step=step, seq=len(events), start=event.time + delay)

    def model() -> str:
        return f"{header['provider']}/{header['model']}" if header else ""

    for event in events:
        data = event.data
        if event.type == "turn/start":
            turns.append({"turn": data["turn"], "start": event.time, "end": None, "prompt": "", "spans": []})
        if not turns:
            continue
        match event.type:
            case "user/message" if "source" not in data:
                turns[-1]["prompt"] = turns[-1]["prompt"] or text_of(data["message"])[:_LABEL_CHARS]
            case "request/header":
                header = data["header"]
                unended.get("request", {})["label"] = model()
            case "step/start":
                request(data["step"])
            case "assistant/message" | "request/error":
                if "request" not in unended:
                    request(data["step"])
                status = "failed" if "failure" in data else "interrupted" if data.get("interrupted") else "done"
                error = data.get("failure", {}).get("message")
                end("request", status, seq=event.seq, usage=data.get("usage"), error=error)
            case "llm/retry" | "llm/fallback":
                request(turns[-1]["spans"][-1].get("step", 1), round(data.get("delay_ms", 0)))
            case "step/end":
                end("request", "interrupted", seq=event.seq)
            case "tool/call":
                begin(("call", data["call_id"]), "tool", str(summarise_call(data["name"], data["arguments"])))
            case "tool/result":
                end(("call", data["call_id"]), summarise_result(event).status)
            case "subagent/start":
                unended.get(("call", data["call_id"]), {})["session"] = data["session"]
            case "approval/asked" | "question/asked":
                begin(data["id"], "wait", data.get("reason") or data.get("text", ""))
            case "approval/decided" | "question/answered":
                end(data["id"], "refused" if data.get("outcome") == "refused" else "done")
            case "compaction/start" if turns[-1]["end"] is None:
                begin("compaction", "compaction", "")
            case "compaction/end":
                end("compaction", "failed" if data.get("error") else "done")
                if "step" in data and "request" not in unended and turns[-1]["end"] is None:  # After an overflow.
                    request(data["step"])
            case "turn/end":
                for key in list(unended):
                    end(key, "interrupted")
                turns[-1].update(end=event.time, reason=data["reason"], usage=data.get("usage"))
    return turns


def request_before(
    events: Sequence[Event], images: Mapping[str, bytes], encode: Callable[[Message], Mapping[str, Any]]
) -> Json | None:
    """What the model was sent after these events, by the same fold that sent it."""
    log = Transcript(images)
    for event in events:
        log.apply(event)
    if not log.header or not log.messages:
        return None
    return {**log.header, "messages": [encode(message) for message in log.request().messages]}
