"""Between a model's lines and names, and the protocol's positions."""

import re
from contextlib import suppress
from typing import Any

from dsh_agent import ToolError

from ..boundary import Boundary, within
from ..fs import Disk
from .client import path_of

MAX_ROWS = 100
MAX_FILE_BYTES = 8 << 20

_SEVERITIES = {1: "error", 2: "warning", 3: "note", 4: "hint"}


def _lines(text: str) -> list[str]:
    return re.split(r"\r\n|\r|\n", text)


def position(text: str, line: int | None, symbol: str | None) -> dict[str, int]:
    """Of the last part of a dotted name, in UTF-16 units. Models cannot count columns."""
    if line is None or not symbol:
        raise ToolError("Give `line`, and the `symbol` as it is written on that line.", "INVALID_ARGS")
    lines = _lines(text)
    if not 1 <= line <= len(lines):
        raise ToolError(f"The file has no line {line}.", "INVALID_ARGS")
    row = lines[line - 1]
    if (found := re.search(rf"(?<!\w){re.escape(symbol)}(?!\w)", row)) is None:
        raise ToolError(f"{symbol} is not on line {line}, which reads: {row.strip()[:200]}", "INVALID_ARGS")
    last = max((word.start() for word in re.finditer(r"\w+", symbol)), default=0)
    return {"line": line - 1, "character": len(row[: found.start() + last].encode("utf-16-le")) // 2}


def places(disk: Disk, boundary: Boundary, result: Any) -> list[str]:
    """A server can name any file, so only those that `read` would show unasked are quoted."""
    items = [result] if isinstance(result, dict) else result or []
    found = sorted(
        {
            (path_of(i.get("targetUri") or i["uri"]), (i.get("targetSelectionRange") or i["range"])["start"]["line"])
            for i in items
        }
    )
    rows: list[str] = []
    last, lines = "", [""]
    for path, line in found[:MAX_ROWS]:
        if path != last:
            last, lines = path, []
            with suppress(OSError, ValueError):
                if within(real := disk.resolve(path, "/"), boundary.root) and not boundary.hides(real):
                    lines = _lines(disk.read(real, 0, MAX_FILE_BYTES).decode("utf-8-sig", "replace"))
        quoted = f": {lines[line].strip()[:200]}" if 0 <= line < len(lines) else ""
        rows.append(f"{boundary.show(path)[:500]}:{line + 1}{quoted}")
    return _counted(rows, len(found))


def problems(name: str, diagnostics: list[dict[str, Any]]) -> list[str]:
    """The gravest first."""
    found = sorted((d.get("severity") or 1, d["range"]["start"]["line"] + 1, d["message"]) for d in diagnostics)
    rows = [
        f"{name}:{line}: {_SEVERITIES.get(severity, 'note')}: {' '.join(message.split())[:400]}"
        for severity, line, message in found[:MAX_ROWS]
    ]
    return _counted(rows, len(found))


def _counted(rows: list[str], total: int) -> list[str]:
    return [*rows, f"(These are the first {len(rows)} of {total}.)"] if total > len(rows) else rows
