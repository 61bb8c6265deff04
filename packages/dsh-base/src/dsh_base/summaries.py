"""A tool call and its result in brief, for every front end. The text is the model's or a tool's: escape it."""

import json
from dataclasses import dataclass
from typing import Any, Literal, TypeAlias

from dsh_agent import Event
from pydantic_core import from_json

Kind: TypeAlias = Literal["read", "edit", "search", "execute", "fetch", "think", "other"]

# For each shipped tool, its kind and the argument that says most.
_TOOLS: dict[str, tuple[Kind, str]] = {
    "read": ("read", "file_path"),
    "write": ("edit", "file_path"),
    "edit": ("edit", "file_path"),
    "glob": ("search", "pattern"),
    "grep": ("search", "pattern"),
    "bash": ("execute", "command"),
    "terminal": ("execute", "command"),
    "lsp": ("search", "file_path"),
    "job": ("execute", "id"),
    "skill": ("read", "name"),
    "web_fetch": ("fetch", "url"),
    "subagent": ("think", "task"),
    "ask_user": ("other", "question"),
    "todo_write": ("think", "todos"),
}
_SHOWN_ELSEWHERE = {"content", "old_string", "new_string", "justification", "options"}
_VALUE_CHARS = 200


@dataclass(frozen=True, slots=True)
class CallSummary:
    """A tool call in brief. `str` gives it as one text. It quotes the model, so escape it."""

    tool: str
    kind: Kind
    subject: str
    """The whole command, path or pattern. It may have several lines."""
    detail: str = ""
    """The other arguments on one line, as `name=value`; long values are cut."""
    path: str | None = None
    """The file or folder that it names."""

    def __str__(self) -> str:
        return " ".join(filter(None, [self.tool, self.subject, self.detail and f"({self.detail})"]))


@dataclass(frozen=True, slots=True)
class ResultSummary:
    """A tool's result in brief. It quotes the tool, so escape it."""

    status: Literal["done", "failed", "refused", "interrupted"]
    """A command that exits with a status other than 0 has failed."""
    brief: str
    """One line of English, such as "12 lines", "+3 -1" or the error."""
    output: str
    """The text that the model got."""
    lines: int
    images: tuple[str, ...]
    """The SHA-256 of each, for `session.images`."""
    exit_code: int | None
    diff: str | None
    added: int
    removed: int


def summarise_call(tool: str, arguments: str) -> CallSummary:
    """From the `name` and `arguments` of a "tool/call". The JSON may be unfinished or invalid."""
    kind, main = _TOOLS.get(tool, ("other", ""))
    try:
        given = from_json(arguments or "{}", allow_partial="trailing-strings")
    except ValueError:
        given = None
    if not isinstance(given, dict):
        return CallSummary(tool, kind, arguments)
    given = {name: value for name, value in given.items() if value is not None}
    path = given.get("file_path") or given.get("path") if main else None
    if tool == "subagent" and given.get("title"):
        main, given = "title", {name: value for name, value in given.items() if name != "task"}
    subject = given.pop(main, "")
    rest = {name: value for name, value in given.items() if not (main and name in _SHOWN_ELSEWHERE)}
    detail = ", ".join(f"{name}={_value(value)}" for name, value in rest.items())
    subject = str(subject) if isinstance(subject, str | int) else ""
    return CallSummary(tool, kind, subject, detail, path if isinstance(path, str) else None)


def _value(value: Any) -> str:
    text = json.dumps(value, ensure_ascii=False)
    return text if len(text) <= _VALUE_CHARS else f"{text[:_VALUE_CHARS]}…"


def summarise_result(event: Event) -> ResultSummary:
    """From a "tool/result"."""
    data = event.data
    parts = [part for block in data["message"]["content"] for part in block["content"]]
    output = "\n".join(part["text"] for part in parts if part["type"] == "text")
    images = tuple(part["sha256"] for part in parts if part["type"] == "image")
    meta, error = data.get("meta") or {}, data.get("error")
    diff = meta["diff"] if isinstance(meta.get("diff"), str) else None
    exit_code = meta["exit_code"] if isinstance(meta.get("exit_code"), int) else None
    # What comes before the first hunk names the files.
    changes = [line[:1] for line in f"\n{diff or ''}".partition("\n@@")[2].split("\n")]
    added, removed = changes.count("+"), changes.count("-")
    match meta:
        case {"diff": str(), "left_out": {"added": int(more), "removed": int(fewer)}}:
            added, removed = added + more, removed + fewer
    lines = output.rstrip("\n").count("\n") + 1 if output else 0
    first = output.lstrip().partition("\n")[0].removeprefix("Error: ")[: _VALUE_CHARS * 2]

    status: Literal["done", "failed", "refused", "interrupted"] = "done"
    if error in ("APPROVAL_REFUSED", "APPROVAL_UNAVAILABLE"):
        status = "refused"
        brief = "Refused." if error == "APPROVAL_REFUSED" else "Not done: it needs approval, and nobody can give it."
    elif error in ("TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"):
        status, brief = "interrupted", "Interrupted." if error == "TOOL_OUTCOME_UNKNOWN" else "Not started."
    elif error or exit_code:
        status, brief = "failed", first if error else f"Exit code {exit_code}."
    elif diff is not None:
        brief = f"+{added} -{removed}"
    elif images:
        brief = "1 image" if len(images) == 1 else f"{len(images)} images"
    else:
        brief = f"{lines:,} lines" if lines > 1 else first or "No output."
    return ResultSummary(status, brief, output, lines, images, exit_code, diff, added, removed)
