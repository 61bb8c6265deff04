"""A log as the items that the page shows: messages, tool calls, notices and the ends of turns."""

from collections.abc import Mapping
from dataclasses import asdict
from typing import Any

from dsh_agent import Event
from dsh_base import Notice, describe_event, summarise_call, summarise_result
from dsh_llm import Delta

from .draft import Draft
from .http import Json


def text_of(message: Mapping[str, Any], kind: str = "text") -> str:
    return "\n\n".join(block["text"] for block in message["content"] if block["type"] == kind)


def rendered(items: list[Json]) -> list[Json]:
    """Give each answer its HTML, once. It touches no shared state but that, so a thread may run it."""
    for item in items:
        if item["kind"] == "assistant" and item["html"] is None:
            from .markup import parse, render

            item["html"] = render(parse(item["text"]))
    return items


class Thread:
    def __init__(self) -> None:
        self.items: list[Json] = []
        """An item that changes is replaced, so a copy of this list stays as it was."""
        self.changes: list[int] = []
        """The index of each item as it was added or changed. A reader keeps its place in this list."""
        self.draft: Draft | None = None
        self._drafts = 0
        self._has_deltas = False
        self._calls: dict[str, int] = {}
        self._approvals: dict[str, str] = {}
        self._queued: dict[int, str] = {}
        self._turn: Json = {}

    def add(self, kind: str, **fields: Any) -> int:
        index = len(self.items)
        self.items.append({"index": index, "kind": kind, **fields})
        self.changes.append(index)
        return index

    def hear(self, delta: Delta) -> None:
        draft, self._has_deltas = self.draft or self._new_draft(), True
        if delta.type == "text-delta":
            draft.write(delta.text)
        elif delta.type == "reasoning-delta":
            draft.thoughts.append(delta.text)
        else:
            draft.calling = delta.name or draft.calling
            draft.call_chars += len(delta.arguments_delta)

    def apply(self, event: Event) -> None:
        data = event.data
        match event.type:
            case "turn/start":
                self._turn = {"turn": data["turn"], "model": data.get("model", ""), "began": event.time, "prompt": None}
            case "user/message":
                self._user_message(event)
            case "user/queued":
                self._queued[event.seq] = text_of(data["message"])
            case "user/dropped":
                text = self._queued.pop(data["queued"], "")
                notice = Notice("unsent", "info", f"Not sent: {text[:200]}", {"text": text[:200]})
                self.add("notice", notice=asdict(notice), unsent=text)
            case "assistant/chunk" if not self._has_deltas:
                draft = self.draft or self._new_draft()
                for block in data["blocks"]:
                    (draft.write if block["type"] == "text" else draft.thoughts.append)(block["text"])
            case "assistant/message":
                self.draft, self._has_deltas = None, False
                text, reasoning = text_of(data["message"]), text_of(data["message"], "reasoning")
                if text.strip() or reasoning.strip():
                    self.add("assistant", text=text, reasoning=reasoning, html=None)
            case "request/error" | "step/end":
                self.draft, self._has_deltas = None, False
            case "tool/call":
                self._call(data["call_id"], data["name"], data["arguments"])
            case "tool/result":
                if data["call_id"] not in self._calls:  # It never started.
                    self._call(data["call_id"], data["name"], "")
                self._change(data["call_id"], result=asdict(summarise_result(event)))
                del self._calls[data["call_id"]]
            case "approval/asked":
                self._approvals[data["id"]] = data["call_id"]
            case "approval/decided":
                self._change(self._approvals.pop(data["id"], ""), approval=data["outcome"])
            case _:
                self._notice(event)

    def _new_draft(self) -> Draft:
        self._drafts += 1
        self.draft = Draft(self._drafts)
        return self.draft

    def _user_message(self, event: Event) -> None:
        message = event.data["message"]
        if "source" in event.data:
            self.add("context", source=event.data["source"], text=text_of(message))
        else:
            images = [block["sha256"] for block in message["content"] if block["type"] == "image"]
            self.add("user", seq=event.seq, text=text_of(message), images=images)
            self._turn["prompt"] = event.seq

    def _call(self, call_id: str, name: str, arguments: str) -> None:
        self._calls[call_id] = self.add("tool", call=asdict(summarise_call(name, arguments)), result=None)

    def _change(self, call_id: str, **fields: Any) -> None:
        if (index := self._calls.get(call_id)) is not None:
            self.items[index] = self.items[index] | fields
            self.changes.append(index)

    def _notice(self, event: Event) -> None:
        if (notice := describe_event(event)) is not None:
            if event.type.startswith("subagent/"):
                self._change(event.data["call_id"], subagent=asdict(notice))
            else:
                self.add("notice", notice=asdict(notice))
        if event.type == "turn/end":
            self.add("end", **self._turn, ended=event.time, reason=event.data["reason"], usage=event.data.get("usage"))
