"""Streamed output on stdout and stderr."""

import asyncio
import sys
from typing import TextIO

from ..safe_text import note, plain


class Console:
    """Keeps the two streams' lines apart, and flushes once for each burst of writes."""

    def __init__(self) -> None:
        self._open_line: TextIO | None = None
        self._flush_due = False
        self._error: OSError | None = None

    def write(self, stream: TextIO, text: str) -> None:
        if self._error is not None:
            raise self._error
        if not text:
            return
        if self._open_line not in (None, stream):
            self.end_line()
        if stream is sys.stderr:
            sys.stdout.flush()
        stream.write(text)
        self._open_line = None if text.endswith("\n") else stream
        if not self._flush_due:
            self._flush_due = True
            asyncio.get_running_loop().call_soon(self._flush)

    def note(self, text: str) -> None:
        self.end_line()
        self.write(sys.stderr, plain(text) + "\n")

    def aside(self, text: str) -> None:
        """A note that leaves an unfinished answer unbroken, unless the two share a terminal."""
        if not sys.stdout.isatty() and self._open_line is sys.stdout:
            note(text)
        else:
            self.note(text)

    def end_line(self) -> None:
        if self._open_line is not None:
            self.write(self._open_line, "\n")

    def finish(self) -> None:
        self.end_line()
        sys.stdout.flush()

    def _flush(self) -> None:
        self._flush_due = False
        try:
            sys.stdout.flush()
            sys.stderr.flush()
        except OSError as error:
            self._error = error  # The next write raises it where it can end the turn.
