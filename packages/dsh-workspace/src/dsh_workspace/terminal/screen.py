"""What a person would see of a terminal's output."""

import codecs
import re
from collections import deque
from contextlib import suppress
from itertools import takewhile
from typing import Any

import pyte

SCROLLBACK = 200
MAX_LINE_CHARS = 400

_ALTERNATE_SCREEN = {47, 1047, 1049}
# Colours, titles and the newer extensions. They change no text, and pyte would print parts of some.
_INVISIBLE = re.compile(r"\x1b(?:[\]P_^X][^\a\x1b]*(?:\a|\x1b\\)|\[(?:[0-?]*m|[<=>][0-?]*[ -/]*[@-~]))")
_SEQUENCE = re.compile(r"(\x1b\[[0-?]*[ -/]*[@-~])")
_UNFINISHED = re.compile(r"\x1b(?:[\]P_^X][^\a\x1b]{0,4096}\x1b?|\[[0-?]{0,200}[ -/]?)?\Z")


class Screen(pyte.Screen):
    def __init__(self, columns: int, rows: int) -> None:
        self.replies = ""
        """To the program's questions, such as where the cursor is."""
        self.gap = False
        self._scrolled: deque[str] = deque(maxlen=SCROLLBACK)
        self._shown: list[str] = []
        self._main: tuple[dict[int, Any], int, int] | None = None
        self._decode = codecs.getincrementaldecoder("utf-8")("replace").decode
        self._unfinished = ""
        super().__init__(columns, rows)
        self._addressed = False
        self._stream = pyte.Stream(self)

    def feed(self, data: bytes) -> None:
        text = self._unfinished + self._decode(data)
        cut = found.start() if (found := _UNFINISHED.search(text)) else len(text)
        self._unfinished = text[cut:]
        for piece in _SEQUENCE.split(_INVISIBLE.sub("", text[:cut])):
            with suppress(Exception):  # pyte raises all sorts on a sequence with odd parameters.
                self._stream.feed(piece)

    def unseen(self) -> list[str]:
        """The lines from the first that has changed since the last report."""
        lines = [*self._scrolled, *self._rows()]
        return lines[sum(takewhile(bool, map(str.__eq__, lines, self._shown))) :]

    def report(self) -> str:
        """New lines of a program that prints line by line; the whole screen of one that draws."""
        rows = self._rows()
        if self._addressed or self._main is not None:
            lines = [*self._scrolled, *rows, f"[Cursor at row {self.cursor.y + 1}, column {self.cursor.x + 1}.]"]
        else:
            lines = self.unseen() or [*rows[-1:], "[No new output.]"]
        if self.gap:
            lines.insert(0, "[Earlier lines are left out. To see all, redirect to a file.]")
        self._scrolled.clear()
        self._shown, self._addressed, self.gap = rows, False, False
        return "\n".join(lines)

    def _rows(self) -> list[str]:
        return "\n".join(map(self._row, range(self.lines))).rstrip("\n").splitlines()

    def _row(self, y: int) -> str:
        cells = self.buffer[y]
        return "".join(cells[x].data for x in range(max(cells, default=-1) + 1)).rstrip()[:MAX_LINE_CHARS]

    def draw(self, data: str) -> None:
        if data.isascii() and data.isprintable():
            super().draw(data)
        else:
            for character in data:  # pyte drops the rest of a text at one that has no width.
                super().draw(character)

    def index(self) -> None:
        top, bottom = self.margins or (0, self.lines - 1)
        if self.cursor.y == bottom and top == 0 and self._main is None:
            self.gap |= len(self._scrolled) == SCROLLBACK
            self._scrolled.append(self._row(0))
        super().index()

    def cursor_position(self, line: int | None = None, column: int | None = None) -> None:
        self._addressed = True
        super().cursor_position(line, column)

    def set_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and _ALTERNATE_SCREEN.intersection(modes) and self._main is None:
            self._main = dict(self.buffer), self.cursor.x, self.cursor.y
            self.buffer.clear()
        super().set_mode(*modes, **kwargs)

    def reset_mode(self, *modes: int, **kwargs: Any) -> None:
        if kwargs.get("private") and _ALTERNATE_SCREEN.intersection(modes) and self._main is not None:
            (rows, self.cursor.x, self.cursor.y), self._main = self._main, None
            self.buffer.clear()
            self.buffer.update(rows)
        super().reset_mode(*modes, **kwargs)

    def write_process_input(self, data: str) -> None:
        self.replies = (self.replies + data)[:256]
