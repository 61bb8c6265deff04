"""What `dsh run` is given: typed words, piped input and attached files."""

import os
import stat
import sys
import threading
from dataclasses import dataclass

from dsh_agent import Prompt

from ..attachments import MAX_BYTES, attach, decode
from ..errors import CommandError
from ..safe_text import note


@dataclass(frozen=True, slots=True)
class Given:
    typed: str
    """Only this can be a slash command."""
    piped: str
    attached: list[Prompt]

    @classmethod
    def read(cls, words: tuple[str, ...], files: tuple[str, ...]) -> "Given":
        attached: list[Prompt] = list(map(attach, files))
        typed = "" if words == ("-",) else " ".join(words)
        reads = words == ("-",) or _has_input(needed=not typed and not files)
        piped = decode(_read_input(MAX_BYTES + 1), "The piped input") if reads else ""
        given = cls(typed, piped, attached) if isinstance(piped, str) else cls(typed, "", [piped, *attached])
        if not given.after(typed):
            raise CommandError('There is no prompt. Give one, as in dsh run "Hello", or pipe it in.', 2)
        return given

    def after(self, words: str) -> list[Prompt]:
        """A prompt of these words, then the piped input and the files."""
        text = "\n\n".join(part for part in (words, self.piped) if part.strip())
        return [*filter(None, [text]), *self.attached]


def _has_input(*, needed: bool) -> bool:
    if sys.stdin is None or sys.stdin.isatty():
        return False
    mode = os.fstat(sys.stdin.fileno()).st_mode
    return needed or stat.S_ISFIFO(mode) or stat.S_ISREG(mode)


def _read_input(most: int) -> bytes:
    waiting = threading.Timer(
        2, note, ["dsh: Waiting for the end of standard input. If there is none, add </dev/null."]
    )
    waiting.start()
    try:
        return sys.stdin.buffer.read(most)
    finally:
        waiting.cancel()
