"""A session's updates, in order. Text that piles up while the editor reads goes as one update."""

from collections import deque
from contextlib import suppress
from typing import Any, Literal, NamedTuple

import anyio
from acp import Client, schema
from dsh_llm import well_formed

Voice = Literal["user", "agent", "thought"]

_CHUNKS = {"user": schema.UserMessageChunk, "agent": schema.AgentMessageChunk, "thought": schema.AgentThoughtChunk}


class _Text(NamedTuple):
    voice: Voice
    pieces: list[str]


class Outbox:
    def __init__(self, client: Client, session_id: str) -> None:
        self._client, self._session_id = client, session_id
        self._queue: deque[Any] = deque()
        self._news = anyio.Event()
        self._closed = False
        self._half = ""

    def put(self, update: object) -> None:
        self._queue.append(update)
        self._news.set()

    def say(self, voice: Voice, text: str) -> None:
        if self._queue and type(last := self._queue[-1]) is _Text and last.voice == voice:
            last.pieces.append(text)
        else:
            self.put(_Text(voice, [text]))

    async def sent(self) -> None:
        """Wait until all that was put has been written."""
        if not self._closed:
            self.put(mark := anyio.Event())
            await mark.wait()

    async def run(self) -> None:
        try:
            with suppress(ConnectionError):
                while True:
                    await self._news.wait()
                    self._news = anyio.Event()
                    while self._queue:
                        await self._send(self._queue.popleft())
        finally:
            self._closed = True
            for item in self._queue:
                if isinstance(item, anyio.Event):
                    item.set()

    async def _send(self, item: Any) -> None:
        if isinstance(item, anyio.Event):
            item.set()
            return
        if isinstance(item, _Text):
            text = self._half + "".join(item.pieces)
            # Some providers cut between the halves of a surrogate pair, and editors refuse a lone half.
            self._half = text[-1:] if "\ud800" <= text[-1:] <= "\udbff" else ""
            item = _CHUNKS[item.voice](content=schema.TextContentBlock(text=well_formed(text.removesuffix(self._half))))
        await self._client.session_update(self._session_id, item)
