"""Log events as the protocol's updates. The same code shows a turn as it runs and a session as it is loaded."""

import base64
import json
import posixpath
from dataclasses import dataclass
from typing import Any

from acp import schema
from dsh_agent import Agent, Event, Session
from dsh_base import describe_event, summarise_call, summarise_result
from pydantic_core import from_json

from .content import code, diffs, escaped, fenced, shown
from .outbox import Outbox

_TITLE_CHARS = 300
_ELSEWHERE = ("stopped", "subagent-started", "subagent-step", "subagent-finished", "subagent-stopped")


@dataclass(frozen=True, slots=True)
class Call:
    id: str
    """Unique in the thread, which the ids of some providers are not."""
    start: schema.ToolCallStart
    path: str | None


class View:
    def __init__(self, agent: Agent, outbox: Outbox) -> None:
        self._agent, self._outbox = agent, outbox
        self.calls: dict[tuple[str, str], Call] = {}
        """Those that run, by session and call id."""

    def notice(self, text: str) -> None:
        self._outbox.say("agent", f"\n\n> {escaped(text)}\n\n")

    def show(self, session: Session, event: Event, *, live: bool) -> None:
        """Of a subagent's events, only its tool calls are shown."""
        if event.type == "tool/call":
            self._start(session, event)
        elif event.type == "tool/result":
            self._finish(session, event)
        elif session is not self._agent.session:
            return
        elif event.type == "todo/write":
            self._plan(event.data["todos"])
        elif event.type in ("user/message", "assistant/message"):
            if not live and "source" not in event.data:
                self._message(session, event.data["message"])
        elif (notice := describe_event(event)) and notice.kind not in (*_ELSEWHERE, live and "failed"):
            self.notice(notice.text)  # A failure that is live is the error of its prompt instead.

    def _message(self, session: Session, message: dict[str, Any]) -> None:
        for block in message["content"]:
            if block["type"] == "image":
                self._outbox.put(schema.UserMessageChunk(content=_image(session, block)))
            elif message["role"] == "user":
                self._outbox.put(schema.UserMessageChunk(content=schema.TextContentBlock(text=block["text"])))
            elif block["type"] != "tool-call":
                self._outbox.say("agent" if block["type"] == "text" else "thought", block["text"])

    def _start(self, session: Session, event: Event) -> None:
        name, arguments = event.data["name"], event.data["arguments"]
        summary = summarise_call(name, arguments)
        path = summary.path and posixpath.normpath(posixpath.join(self._agent.workspace or "/", summary.path))
        title = code(" ".join(str(summary).split()), _TITLE_CHARS)
        start = schema.ToolCallStart(
            tool_call_id=f"{session.id}-{event.seq}",
            title=title if session is self._agent.session else f"Subagent: {title}",
            name=name,
            kind=summary.kind,
            status="in_progress",
            locations=[schema.ToolCallLocation(path=path)] if path else None,
            raw_input=_parsed(arguments),
        )
        self.calls[session.id, event.data["call_id"]] = Call(start.tool_call_id, start, path)
        self._outbox.put(start)

    def _finish(self, session: Session, event: Event) -> None:
        if (call := self.calls.pop((session.id, event.data["call_id"]), None)) is None:
            return  # It never started.
        result, parts = summarise_result(event), event.data["message"]["content"][0]["content"]
        content: list[Any] = [shown(_image(session, part)) for part in parts if part["type"] == "image"]
        if result.diff and call.path:
            content += diffs(result.diff, call.path)
        elif result.output:
            content.insert(0, shown(fenced(result.output)))
        done = result.status == "done"
        self._outbox.put(
            schema.ToolCallProgress(tool_call_id=call.id, status="completed" if done else "failed", content=content)
        )

    def _plan(self, todos: list[dict[str, Any]]) -> None:
        entries = [
            schema.PlanEntry(content=todo["content"], status=todo["status"], priority="medium") for todo in todos
        ]
        self._outbox.put(schema.AgentPlanUpdate(entries=entries))


def _image(session: Session, block: dict[str, Any]) -> schema.ImageContentBlock:
    data = base64.b64encode(session.images[block["sha256"]]).decode()
    return schema.ImageContentBlock(data=data, mime_type=block["media_type"])


def _parsed(arguments: str) -> object:
    try:
        json.dumps(value := from_json(arguments), allow_nan=False)
    except ValueError:
        return arguments
    return value
