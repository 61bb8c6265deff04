"""Cut a response body into events, whatever its content type claims."""

import codecs
import re
from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing

import httpx
from dsh_llm import LlmError
from httpx_sse import EventSource, ServerSentEvent

MAX_EVENT_BYTES = 32 << 20
"""The most that one line, event or JSON document may hold."""

_SSE_START = re.compile(rb"(data|event|id|retry|error)?:")
# llama.cpp reports errors in a field of its own, which an SSE parser must ignore.
_ERROR_FIELD = re.compile(rb"(?<![^\r\n])error:")


class Body:
    """A response's bytes, with a limit on how many may arrive without completing an event."""

    def __init__(self, source: AsyncIterator[bytes]) -> None:
        self.pending = 0
        """Bytes since the last event. The reader resets it."""
        self.ended = False
        self.cut_short = False
        """Whether it ended in the middle of a line."""
        self._source = source
        self._head = b""

    async def _next(self) -> bytes:
        data, self._head = self._head, b""
        while not data and not self.ended:
            try:
                data = await anext(self._source)
            except StopAsyncIteration:
                self.ended = True
            self.pending += len(data)
        if self.pending > MAX_EVENT_BYTES:
            raise LlmError(f"One event is over the limit of {MAX_EVENT_BYTES >> 20} MiB.", "MALFORMED_RESPONSE")
        return data

    async def peek(self) -> bytes:
        """The first bytes, with a BOM and blank lines dropped for good."""
        head = b""
        while len(head) < 10 and (data := await self._next()):
            head = (head + data).lstrip().removeprefix(codecs.BOM_UTF8).lstrip()
        self._head = head
        return head

    async def text(self, limit: int = MAX_EVENT_BYTES + 1) -> str:
        """The rest as one text, cut off once it is past `limit`."""
        data = bytearray()
        while len(data) < limit and (more := await self._next()):
            data += more
        return data.decode("utf-8-sig", "replace")

    async def drain(self) -> None:
        while await self._next():
            pass

    async def _whole_lines(self) -> AsyncGenerator[bytes, None]:
        partial = bytearray()
        while data := await self._next():
            cut = max(data.rfind(b"\n"), data.rfind(b"\r")) + 1
            if cut:
                yield b"".join((partial, data[:cut]))
                partial.clear()
            partial += data[cut:]
        self.cut_short = bool(partial)
        yield bytes(partial) + b"\n\n"  # Servers forget the blank line after their last event.

    async def sse(self) -> AsyncGenerator[bytes, None]:
        async with aclosing(self._whole_lines()) as pieces:
            async for lines in pieces:
                yield _ERROR_FIELD.sub(b"event: error\ndata:", lines) if b"error:" in lines else lines

    async def json_lines(self) -> AsyncGenerator[ServerSentEvent, None]:
        """Newline-delimited JSON, each line as an event."""
        async with aclosing(self._whole_lines()) as pieces:
            async for lines in pieces:
                for line in lines.splitlines():
                    yield ServerSentEvent(data=line.decode("utf-8", "replace").strip())


def looks_like_sse(start: bytes) -> bool:
    """Whether a body starts with a field or comment, or with as much of one as arrived."""
    return _SSE_START.match(start) is not None or b"data:".startswith(start)


def parse_sse(lines: AsyncIterator[bytes]) -> AsyncGenerator[ServerSentEvent, None]:
    response = httpx.Response(200, headers={"content-type": "text/event-stream; charset=utf-8"}, content=lines)
    return EventSource(response).aiter_sse()
