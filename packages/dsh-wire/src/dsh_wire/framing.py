"""Cut a response body into events, whatever its content type claims."""

import codecs
import re
import secrets
from collections.abc import AsyncGenerator, AsyncIterator, Iterator
from typing import Protocol, cast

import httpx
from dsh_llm import LlmError
from httpx_sse import EventSource

MAX_EVENT_BYTES = 32 << 20
"""The most that one line, event or JSON document may hold."""

_SSE_START = re.compile(rb"(data|event|id|retry|error)?:")
# llama.cpp reports errors in a field of its own, which an SSE parser must ignore.
_ERROR_FIELD = re.compile(r"(?<![^\r\n])error:")
_PAUSE = secrets.token_hex(4)

Events = tuple[list[str], str | None]
"""The data of each event, up to an error event; and that error's."""


def looks_like_sse(start: bytes) -> bool:
    """Whether a body starts with a field or comment, or with as much of one as arrived."""
    return _SSE_START.match(start) is not None or b"data:".startswith(start)


class Framing(Protocol):
    def cut(self, data: bytes, before: bytes) -> int:
        """Where the last whole event in `data` ends, or 0. `before` is the byte that precedes it."""

    def events(self, text: str) -> Events:
        """Parse text that ends where an event does."""


class JsonLines:
    def cut(self, data: bytes, before: bytes) -> int:
        return data.rfind(b"\n") + 1

    def events(self, text: str) -> Events:
        return list(filter(None, map(str.strip, text.split("\n")))), None


class _Feed:
    """As much of a response as httpx-sse reads. Its text is whatever it was last handed."""

    def __init__(self) -> None:
        self.headers = {"content-type": "text/event-stream"}
        self.queue: list[str] = []

    def iter_text(self) -> Iterator[str]:
        while self.queue:
            yield self.queue.pop()


class ServerSentEvents:
    """httpx-sse's blocking parser, run on one read at a time, which costs less for each event than its async one."""

    def __init__(self) -> None:
        self._feed = _Feed()
        self._parsed = EventSource(cast(httpx.Response, self._feed)).iter_sse()

    def cut(self, data: bytes, before: bytes) -> int:
        if data.endswith(b"\n\n"):
            return len(data)
        joined = before + data
        last = max(joined.rfind(b"\n\n"), joined.rfind(b"\n\r"), joined.rfind(b"\r\r"))
        return 0 if last < 0 else last + 2 - len(before)

    def events(self, text: str) -> Events:
        if text.startswith("data: {") and text.find("\n") == len(text) - 2 and text[-1] == "\n" and "\r" not in text:
            self._feed.queue.append(text)  # One event, as in most reads of a live stream.
            return [next(self._parsed).data], None
        if "error:" in text:
            text = _ERROR_FIELD.sub("event: error\ndata:", text)
        # A last event of our own stops the parser before it asks for text that has not arrived.
        self._feed.queue.append(f"{text}event:{_PAUSE}\n\n")
        found: list[str] = []
        for event in self._parsed:
            kind = event.event
            if kind == _PAUSE:
                break
            if kind == "error":
                return found, event.data
            if data := event.data:
                found.append(data)
        return found, None


class Body:
    """A response's bytes, with a limit on how many may arrive without completing an event."""

    def __init__(self, source: AsyncIterator[bytes]) -> None:
        self.ended = False
        self.cut_short = False
        """Whether it ended in the middle of a line."""
        self._source = source
        self._partial = bytearray()

    async def _more(self) -> None:
        try:
            self._partial += await self._source.__anext__()
        except StopAsyncIteration:
            self.ended = True
        self._check_size()

    def _check_size(self) -> None:
        if len(self._partial) > MAX_EVENT_BYTES:
            raise LlmError(f"One event is over the limit of {MAX_EVENT_BYTES >> 20} MiB.", "MALFORMED_RESPONSE")

    async def peek(self) -> bytes:
        """The first bytes, with a BOM and blank lines dropped for good."""
        while len(self._partial) < 10 and not self.ended:
            await self._more()
            self._partial = self._partial.lstrip().removeprefix(codecs.BOM_UTF8).lstrip()
        return bytes(self._partial[:10])

    async def text(self, limit: int = MAX_EVENT_BYTES + 1) -> str:
        """The rest as one text, cut off once it is past `limit`."""
        while len(self._partial) < limit and not self.ended:
            await self._more()
        return self._partial.decode("utf-8-sig", "replace")

    async def events(self, framing: Framing) -> AsyncGenerator[Events, None]:
        """The events of each read."""
        partial, data = self._partial, bytes(self._partial)
        partial.clear()
        while True:
            if cut := framing.cut(data, bytes(partial[-1:]) if partial else b""):
                partial += data[:cut]
                text = partial.decode("utf-8", "replace")
                partial[:] = data[cut:]
                yield framing.events(text)
            else:
                partial += data
                self._check_size()
            try:
                data = await self._source.__anext__()
            except StopAsyncIteration:
                break
        self.ended, self.cut_short = True, bytes(partial[-1:]) not in (b"", b"\n", b"\r")
        yield framing.events(partial.decode("utf-8", "replace") + "\n\n")  # Servers forget the last blank line.
