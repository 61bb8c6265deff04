"""Sort tool-call fragments into calls. Providers agree on little about `index`, `id` and `name`."""

import json
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from dsh_llm import ToolCallDelta, new_call_id

from ..calls import arguments_text
from .shapes import CallFragment


@dataclass(slots=True)
class Call:
    block: int
    id: str
    wire_id: str
    name: str = ""
    parts: list[str] = field(default_factory=list)
    extra_content: dict[str, Any] | None = None
    """Where Gemini puts its signature."""

    def is_whole(self) -> bool:
        if not self.parts or not self.parts[-1].rstrip().endswith("}"):
            return False
        try:
            json.loads("".join(self.parts))
        except (ValueError, RecursionError):
            return False
        return True


class Calls:
    def __init__(self, new_block: Callable[[], int]) -> None:
        self.all: list[Call] = []
        self._new_block = new_block
        self._at: dict[int | None, Call] = {}
        self._by_id: dict[tuple[int | None, str], Call] = {}
        self._ids: set[str] = set()

    def add(self, fragment: CallFragment) -> ToolCallDelta | None:
        function = fragment.get("function") or {}
        index, arguments = fragment.get("index"), function.get("arguments")
        call = self._at.get(index)
        bare = index is not None and len(fragment) == 2 and len(function) == 1
        if bare and call and arguments and type(arguments) is str:
            call.parts.append(arguments)  # More arguments and nothing else, like nearly every fragment.
            return ToolCallDelta(call.block, call.id, call.name, arguments)
        name = function.get("name") or ""
        wire_id = str(fragment.get("id") or "")
        if not isinstance(arguments, str):
            arguments = arguments_text(arguments)
        if call is None or wire_id or name:
            if not (wire_id or name or arguments):
                return None
            call = self._at[index] = self._place(index, wire_id, name, arguments)
        if isinstance(extra := fragment.get("extra_content"), dict):
            call.extra_content = extra or call.extra_content
        if arguments:
            call.parts.append(arguments)
        return ToolCallDelta(call.block, call.id, call.name, arguments)

    def _place(self, index: int | None, wire_id: str, name: str, arguments: str) -> Call:
        call = self._by_id.get((index, wire_id)) or self._at.get(index)
        if call is None and not name and not wire_id and self.all:
            call = self.all[-1]  # Some number every fragment, or only the first.
        if call is None or _begins_another(call, wire_id, name, arguments):
            call = Call(self._new_block(), new_call_id(), "")
            self.all.append(call)
        if wire_id and not call.wire_id:
            call.wire_id = wire_id
            self._by_id[index, wire_id] = call
            if wire_id not in self._ids:
                self._ids.add(wire_id)
                call.id = wire_id
        if name.startswith(call.name):
            call.name = name
        elif not call.parts:
            call.name += name
        return call


def _begins_another(call: Call, wire_id: str, name: str, arguments: str) -> bool:
    if not name or not call.name or (arguments and not arguments.lstrip().startswith("{")):
        return False
    if wire_id and call.wire_id and wire_id != call.wire_id:
        return not call.parts or name != call.name or call.is_whole()
    return (bool(arguments) or name != call.name) and call.is_whole()
