"""Write text from models, tools and servers so that a terminal cannot act on it."""

import re
import sys
from collections.abc import Sequence

# C0 and C1 controls but tab and newline, and the marks that reorder text.
_CONTROLS = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")
# Letters and marks that have no shape.
_BLANKS = re.compile("[\u034f\u115f\u1160\u17b4\u17b5\u2800\u3164\ufe00-\ufe0f\uffa0\U000e0100-\U000e01ef]")


def plain(text: str) -> str:
    """`text` with each control character shown as an escape such as `\\x1b`. Carriage returns are dropped."""
    return _CONTROLS.sub(lambda found: "" if found[0] == "\r" else ascii(found[0])[1:-1], text)


def exact(line: str) -> str:
    """One line with all that prints as nothing or as a blank, but the space, shown as an escape."""
    if line.isprintable() and line.isascii():
        return line
    return "".join(char if char.isprintable() and not _BLANKS.match(char) else ascii(char)[1:-1] for char in line)


def note(text: str) -> None:
    """Print one message on stderr, as `plain` text."""
    print(plain(text), file=sys.stderr, flush=True)


def one_line(text: str, width: int = 160) -> str:
    line = " ".join(text[: width * 8].split())
    return line if len(line) <= width else line[: width - 3] + "..."


def table(rows: Sequence[Sequence[str]]) -> str:
    """Aligned columns, safe to print."""
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return plain("\n".join("  ".join(map(str.ljust, row, widths)).rstrip() for row in rows))
