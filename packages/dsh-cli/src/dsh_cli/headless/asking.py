"""Put approvals and questions to whoever is at the terminal."""

import os
import sys

import anyio
from cordis import Context
from dsh_agent import APPROVAL, QUESTION, Agent, Approval, Decision, Question

from ..approvals import CHOICES, answer_to, decision, heading, overflow, question_lines, subject_rows
from .console import Console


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
