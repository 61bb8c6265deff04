"""Approvals and questions as a terminal shows them, and what the user's answer means."""

import os
import re
import sys
import unicodedata
from collections.abc import Iterator

import anyio
from cordis import Context
from dsh_agent import APPROVAL, QUESTION, Agent, Approval, Decision, Question

from .console import Console
from .terminal import exact, one_line, plain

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


def ask_on_terminal(ctx: Context, console: Console) -> None:
    """Ask on the terminal that stderr shows, so that stdin may be a pipe. Without one, nobody listens."""

    def in_front() -> bool:
        try:
            return os.tcgetpgrp(sys.stderr.fileno()) == os.getpgrp()
        except OSError:
            return False

    async def read(lines: list[str], prompt: str) -> str | None:
        import termios

        with open(os.ttyname(sys.stderr.fileno()), "rb", buffering=0) as keyboard:  # noqa: ASYNC230
            termios.tcflush(keyboard, termios.TCIFLUSH)  # What was typed ahead is no answer to this.
            console.note("\n".join(filter(None, lines)))
            while True:
                print(f"{prompt}: ", end="", file=sys.stderr, flush=True)
                await anyio.wait_readable(keyboard)
                if not (line := keyboard.read(4096)):
                    print(file=sys.stderr)
                    return None
                if typed := line.decode("utf-8", "replace").strip():
                    return typed

    async def approve(agent: Agent, approval: Approval) -> Decision | None:
        if not in_front():
            return None
        width, height = os.get_terminal_size(sys.stderr.fileno())
        rows = [gutter + text for gutter, text, _ in subject_rows(approval, width or 80)]
        return decision(await read([*heading(approval), *rows, overflow(len(rows), height or 24)], CHOICES) or "n")

    async def ask(agent: Agent, question: Question) -> str | None:
        typed = await read(question_lines(question), "Your answer") if in_front() else None
        return typed and answer_to(question, typed)

    if sys.stderr.isatty() and sys.platform != "win32":
        ctx.on(APPROVAL, approve)
        ctx.on(QUESTION, ask)
