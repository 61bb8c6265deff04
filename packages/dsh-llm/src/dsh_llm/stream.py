"""The object that `llm.stream` returns."""

from collections.abc import AsyncIterator, Awaitable
from typing import Self

import anyio

from .attempt import close_iterator
from .chunks import StreamChunk


class Stream:
    """The chunks of one attempt. Use `async with` to have an early exit close the connection at once."""

    def __init__(self, chunks: AsyncIterator[StreamChunk], inner: list[AsyncIterator[StreamChunk]]) -> None:
        self._chunks = chunks
        self._inner = inner

    def __aiter__(self) -> AsyncIterator[StreamChunk]:
        return self._chunks

    def __anext__(self) -> Awaitable[StreamChunk]:
        return self._chunks.__anext__()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *exc_info: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        """Stop reading, and close the connection."""
        with anyio.CancelScope(shield=True):
            try:
                await close_iterator(self._chunks)
            finally:
                for attempt in self._inner:  # Middleware may not close what it wraps.
                    await close_iterator(attempt)
