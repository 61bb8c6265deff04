"""Change a file's text and keep how it was saved. A BOM stays in the text, as its first character."""

import difflib
import re
from collections.abc import Iterator
from itertools import takewhile

from dsh_agent import ToolError

_BOM = "\ufeff"
_LINE_END = r"(?:\r\n|(?<!\r)\n)"
_CONTEXT = 3
_COMPARED_LINES = 4000


def decode(data: bytes, name: str) -> str:
    try:
        if b"\0" not in data:
            return data.decode()
    except UnicodeDecodeError:
        pass
    raise ToolError(f"{name} is binary or not UTF-8, so changing it here would damage it.", "FS_NOT_TEXT")


def saved_like(old: str, new: str) -> str:
    """With the old text's BOM, and the line ending that most of its lines have."""
    if "\n" in old:
        new = _with_endings(new, crlf=2 * old.count("\r\n") > old.count("\n"))
    return _BOM + new.removeprefix(_BOM) if old.startswith(_BOM) else new


def replace(text: str, old: str, new: str, everywhere: bool) -> tuple[str, int]:
    """A line break matches either ending, and new lines end as the line that they replace."""
    if not old:
        raise ToolError("old_string is empty. Use write to create or replace a file.", "INVALID_ARGS")
    if old == new:
        raise ToolError("old_string and new_string are the same.", "INVALID_ARGS")
    lines = map(re.escape, _with_endings(old, crlf=False).split("\n"))
    pattern = re.compile((_LINE_END if "\r\n" in text else "\n").join(lines))
    if (first := pattern.search(text)) is None:
        raise ToolError("old_string is not in the file. Copy it exactly, white space too.", "FS_EDIT_NOT_FOUND")
    if not everywhere and (second := pattern.search(text, first.start() + 1)):
        one, other = (text.count("\n", 0, match.start()) + 1 for match in (first, second))
        raise ToolError(
            f"old_string is in the file more than once, first at lines {one} and {other}. "
            "Include more of the text around it, or set replace_all.",
            "FS_AMBIGUOUS_EDIT",
        )
    versions = {crlf: _with_endings(new, crlf=crlf) for crlf in (False, True)}
    end, last_end = -1, text.rfind("\n")

    def fitting(match: re.Match[str]) -> str:
        nonlocal end
        if end < match.start() and end != last_end:
            end = text.find("\n", min(match.start(), last_end))
        return versions[end > 0 and text[end - 1] == "\r"]

    return pattern.subn(fitting, text)


def _with_endings(text: str, *, crlf: bool) -> str:
    plain = text.replace("\r\n", "\n")
    return plain.replace("\n", "\r\n") if crlf else plain


def diff(old: str | None, new: str, name: str) -> str:
    """A unified diff. Only the stretch that differs is compared, as difflib's time is quadratic."""
    before, after = (re.findall(r"[^\n]*\n|[^\n]+", text) for text in (old or "", new))
    start = max(0, _shared(before, after) - _CONTEXT)
    before, after = before[start:], after[start:]
    end = max(0, min(_shared(before[::-1], after[::-1]), len(before) - _CONTEXT, len(after) - _CONTEXT) - _CONTEXT)
    before, after = before[: len(before) - end], after[: len(after) - end]
    lines = [f"--- {'/dev/null' if old is None else name}\n", f"+++ {name}\n", *_hunks(before, after, start)]
    return "".join(line if line.endswith("\n") else f"{line}\n\\ No newline at end of file\n" for line in lines)


def _shared(one: list[str], other: list[str]) -> int:
    return sum(takewhile(bool, map(str.__eq__, one, other)))


def _hunks(before: list[str], after: list[str], start: int) -> Iterator[str]:
    def span(first: int, end: int) -> str:
        return f"{start + first + (end > first)},{end - first}"

    groups: list[list[tuple[str, int, int, int, int]]] = [[("replace", 0, len(before), 0, len(after))]]
    if len(before) * len(after) <= _COMPARED_LINES**2:
        groups = list(difflib.SequenceMatcher(None, before, after).get_grouped_opcodes(_CONTEXT))
    for group in groups:
        yield f"@@ -{span(group[0][1], group[-1][2])} +{span(group[0][3], group[-1][4])} @@\n"
        for tag, old_start, old_end, new_start, new_end in group:
            yield from (f"{' ' if tag == 'equal' else '-'}{line}" for line in before[old_start:old_end])
            if tag != "equal":
                yield from (f"+{line}" for line in after[new_start:new_end])
