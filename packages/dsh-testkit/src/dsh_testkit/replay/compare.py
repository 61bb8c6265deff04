"""Compare a request with the recorded one, but for what must differ from run to run."""

import difflib
import hashlib
import json
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from itertools import islice
from typing import Any

from dsh_llm import (
    GenerateOptions,
    Message,
)

_SETTINGS = ("tool_choice", "temperature", "max_tokens", "stop", "reasoning_effort", "output_schema")
_SHOWN_LINES = 200
_KEPT_OUTPUT = r"\b[0-9a-f]{12}(?=\.txt)"  # The random name under which a long output is kept.


class Comparer:
    def __init__(self, old_workspace: str | None, new_workspace: str | None, ignore: Sequence[str]) -> None:
        self._workspaces = (old_workspace, new_workspace) if old_workspace and new_workspace else None
        self._ignore = list(map(re.compile, (_KEPT_OUTPUT, *ignore)))

    def diff(self, recorded: GenerateOptions, now: GenerateOptions) -> str | None:
        expected, actual = self._render(recorded), self._render(now)
        return None if expected == actual else _diff(expected, actual)

    def moved(self, message: Message) -> list[Any]:
        """A message's blocks, with tool calls aimed at this run's workspace."""
        old, new = (json.dumps(path, ensure_ascii=False)[1:-1] for path in self._workspaces or ("", ""))
        return [
            replace(block, arguments=_swap(block.arguments, old, new)) if block.type == "tool-call" and old else block
            for block in message.content
        ]

    def _render(self, request: GenerateOptions) -> list[str]:
        """A request as texts: one for each setting, tool and message."""
        header = [f"{name}: {_json(getattr(request, name))}" for name in _SETTINGS]
        header.append(f"[system]\n{request.system or ''}")
        header += [f"[tool {tool.name}]\n{tool.description}\n{_json(tool.parameters)}" for tool in request.tools]
        return [*map(self._steady, header), *(message.derived(self._message) for message in request.messages)]

    def _message(self, message: Message) -> str:
        return sys.intern(self._steady("\n".join([f"[{message.role}]", *map(_block, message.content)])))

    def _steady(self, text: str) -> str:
        for path in sorted(self._workspaces or (), key=len, reverse=True):
            text = _swap(text, path, "<workspace>")
        for pattern in self._ignore:
            text = pattern.sub("<ignored>", text)
        return text


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True, default=repr)


def _swap(text: str, folder: str, other: str) -> str:
    return re.sub(rf"(?<![\w.-]){re.escape(folder)}(?![\w-])", lambda _: other, text) if folder in text else text


def _block(block: Any) -> str:
    if block.type == "tool-call":
        return f"call {block.name} {block.arguments}"
    if block.type == "tool-result":
        return "\n".join(["error:" if block.is_error else "result:", *map(_block, block.content)])
    if block.type == "image":
        return f"{block.media_type} {hashlib.sha256(block.data).hexdigest()[:16]}"
    return f"reasoning: {block.text}" if block.type == "reasoning" else str(block.text)


def _diff(expected: list[str], actual: list[str]) -> str:
    """Only the texts that differ are compared by line, each under its first line."""
    lines = ["--- recorded", "+++ now"]
    for tag, *bounds in difflib.SequenceMatcher(None, expected, actual).get_opcodes():
        if tag != "equal":
            old, new = expected[bounds[0] : bounds[1]], actual[bounds[2] : bounds[3]]
            before, after = ("\n".join(texts).replace("\r", "\\r").split("\n") if texts else [] for texts in (old, new))
            heading = "@@ " + (old or new)[0].partition("\n")[0].partition(":")[0]
            changes = islice(difflib.unified_diff(before, after, lineterm="", n=2), 2, _SHOWN_LINES)
            lines += [heading if line.startswith("@@") else line for line in changes]
    return "\n".join(lines[:_SHOWN_LINES] + ["(and more)"] * (len(lines) > _SHOWN_LINES))
