"""Markdown that is still arriving. Finished blocks are given out once, so a frame's cost has a bound."""

from collections.abc import Iterator, Sequence

from markdown_it.token import Token
from rich.text import Text

from .markdown import new_parser, render

MAX_OPEN_CHARS = 2400
"""A longer block is given out in parts."""

_outline = new_parser().disable("inline")


class MarkdownStream:
    def __init__(self) -> None:
        self._arrived: list[str] = []
        self._open = ""
        self._gap = False
        """Whether a blank row goes before the next one."""
        self._carried = 0
        """How much of the open text only repeats the start of a block that was cut."""
        self._shown: tuple[str, int, list[Text]] = "", 0, []

    def add(self, text: str) -> None:
        self._arrived.append(text)

    def settled(self, width: int, *, final: bool = False) -> list[Text]:
        """The rows that no later text can change, and that have not been given out yet."""
        arrived, rows = "".join(self._arrived).replace("\r", "").replace("\0", "\\x00"), []
        self._arrived.clear()
        for start in range(0, len(arrived), MAX_OPEN_CHARS):
            self._open += arrived[start : start + MAX_OPEN_CHARS]
            for source, ends_block in self._split():
                if part := render(source, width):
                    rows += [Text()] * self._gap + part
                    self._gap = ends_block
        if final:
            rows += self.unsettled(width)
            self._open, self._gap, self._carried = "", False, 0
        return rows

    def unsettled(self, width: int) -> list[Text]:
        """The rest, as it looks so far."""
        if self._shown[:2] != (self._open, width):
            self._shown = self._open, width, render(self._open, width)
        rows = self._shown[2] if self._open[self._carried :].strip("`~ \n" * bool(self._carried)) else []
        return [Text()] * (self._gap and bool(rows)) + rows

    def _split(self) -> Iterator[tuple[str, bool]]:
        lines, tokens = self._parsed()
        if (last := _last_start(tokens, level=0)) > 0:
            self._open, self._carried = "\n".join(lines[last:]), 0
            yield "\n".join([*lines[:last], ""]), True
        while len(self._open) > MAX_OPEN_CHARS:
            yield self._cut(*self._parsed())

    def _parsed(self) -> tuple[list[str], list[Token]]:
        """The unfinished line is left out of the tokens: it may yet turn into anything."""
        return self._open.split("\n"), _outline.parse(self._open[: self._open.rfind("\n") + 1])

    def _cut(self, lines: list[str], tokens: Sequence[Token]) -> tuple[str, bool]:
        """Give out the start of a long block, and keep what the rest needs to be read in the same way."""
        whole, carried, at, ends_block = self._open, "", len(lines) - 1, False
        leaf = next((token for token in reversed(tokens) if token.nesting >= 0), None)
        item = _last_start(tokens, level=1) if tokens and tokens[0].type.endswith("list_open") else 0
        if item > 0:
            at = item
        elif leaf and leaf.type == "fence" and leaf.map:
            first, end = leaf.map
            if leaf.content.count("\n") == end - first - 1:  # It has no closing line yet.
                carried = f"{lines[first][:200]}\n"
                # After a blank line, a lexer that starts afresh is least often wrong.
                at = next((n for n in range(at, max(first + 1, at // 2), -1) if not lines[n - 1].strip()), at)
            else:
                ends_block = True
        elif tokens and tokens[0].type == "table_open" and len(lines[0] + lines[1]) < MAX_OPEN_CHARS // 4:
            carried, ends_block = f"{lines[0]}\n{lines[1]}\n", True
        position = sum(map(len, lines[:at])) + at
        if not item and len(whole) - position + len(carried) > MAX_OPEN_CHARS:  # One very long line.
            position, ends_block = whole.rfind(" ", len(whole) - 200) + 1 or len(whole), False
        self._open, self._carried = carried + whole[position:], len(carried)
        return whole[:position], ends_block


def _last_start(tokens: Sequence[Token], level: int) -> int:
    """The line on which the last block of this level starts."""
    return next((token.map[0] for token in reversed(tokens) if token.level == level and token.map), 0)
