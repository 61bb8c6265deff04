"""Approvals and questions as a terminal shows them, and what the user's answer means."""

import re
import unicodedata
from collections.abc import Iterator

from dsh_agent import Approval, Decision, Question

from .safe_text import exact, one_line, plain

CHOICES = "Allow? y: once, a: for this session, n: no, or say why not"
GUTTER = 7

_ANSWER = re.compile(r"(?P<once>y|yes)|(?P<session>a|always)|no?(?:[\s,.:]+(?P<why>.*))?", re.IGNORECASE | re.DOTALL)


def heading(approval: Approval) -> list[str]:
    """The reason may be the model's, so it gets one line, and cannot pose as the subject."""
    lines = [f"{one_line(approval.tool)} needs your approval. {one_line(approval.reason, 600)}"]
    if not approval.key.endswith(approval.subject):
        lines.append(f"Allowing it for the session covers: {approval.key}")
    return list(map(exact, lines))


def subject_rows(approval: Approval, width: int) -> Iterator[tuple[str, str, str]]:
    """All of the subject, a screen row at a time: the gutter, the text, and the line that it is a part of."""
    for number, line in enumerate(approval.subject.removesuffix("\n").split("\n"), 1):
        gutter, row, used = f"{number:>4} │ ", "", 0
        for char in exact(line.expandtabs(4) if approval.kind == "diff" and "\r" not in line else line):
            size = 2 if unicodedata.east_asian_width(char) in "WF" else 1
            if used + size > max(width - GUTTER, 8):
                yield gutter, row, line
                gutter, row, used = "     │ ", "", 0
            row, used = row + char, used + size
        yield gutter, row, line


def overflow(rows: int, height: int) -> str:
    """Blank lines and padding can push the part that matters off the screen."""
    return f"This takes {rows:,} rows. Scroll up and read all of it." if rows > height - 6 else ""


def decision(answer: str) -> Decision | None:
    """Only an exact yes allows. Any other words refuse, and go to the model."""
    if not (answer := answer.strip()):
        return None
    if (found := _ANSWER.fullmatch(answer)) is None:
        return Decision("refused", answer)
    if found["once"] or found["session"]:
        return Decision("once" if found["once"] else "session")
    return Decision("refused", answer if found["why"] else "")


def question_lines(question: Question) -> list[str]:
    options = [f"  {number}. {' '.join(option.split())}" for number, option in enumerate(question.options, 1)]
    return plain("\n".join([question.text, *options])).split("\n")


def answer_to(question: Question, typed: str) -> str:
    return {str(number): option for number, option in enumerate(question.options, 1)}.get(typed.strip(), typed.strip())
