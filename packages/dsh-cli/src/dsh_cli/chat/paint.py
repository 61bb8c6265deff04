"""Styled text as bytes for the terminal. Every row goes through `ansi`, whose only escapes are colours."""

import io
import os
from collections.abc import Iterable

from rich.color import ColorSystem
from rich.console import Console
from rich.text import Text

from ..safe_text import plain

NARROWEST = 8

_console = Console(file=io.StringIO(), width=80, height=25, markup=False, emoji=False, highlight=False)


def text(content: str, style: str = "") -> Text:
    """Controls are made visible first, because rich would drop some of them."""
    return Text(plain(content).expandtabs(4), style)


def ansi(rows: Iterable[Text]) -> str:
    """Each row, and a newline. The terminal's own sixteen colours suit both light and dark themes."""
    colours, parts = not os.environ.get("NO_COLOR"), []
    for row in rows:
        if not row.spans and not row.style:
            parts.append(plain(row.plain))
        else:
            for content, style, _ in Text.assemble(row).render(_console):
                style = style if colours or style is None else style.without_color
                safe = plain(content)
                parts.append(style.render(safe, color_system=ColorSystem.STANDARD) if style else safe)
        parts.append("\n")
    return "".join(parts)


def wrap(content: Text, width: int) -> list[Text]:
    if content.cell_len <= width and "\n" not in content.plain:
        return [content]
    rows = list(content.wrap(_console, max(width, NARROWEST), overflow="fold"))
    for row in rows:
        row.rstrip()
    return rows


def hang(first: Text, rows: Iterable[Text], rest: Text | None = None) -> list[Text]:
    """Put `first` before the first row, and `rest`, by default as many spaces, before the others."""
    rest = rest or Text(" " * first.cell_len)
    return [Text.assemble(rest if index else first, row) for index, row in enumerate(rows)]


def labelled(label: str, content: str, width: int, style: str = "") -> list[Text]:
    return hang(Text(label, style), wrap(text(content, style), width - len(label)))


def diff_style(line: str) -> str:
    return {"+": "green", "-": "red", "@": "cyan"}.get(line[:1], "")
