"""Read an HTTP response, from any client, into chunks."""

from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Mapping
from contextlib import AbstractAsyncContextManager, aclosing, nullcontext, suppress
from typing import NamedTuple

import anyio
from dsh_llm import Finish, LlmError, StreamChunk

from .decoder import Decoder, malformed
from .endpoint import BrokenConnectionError, Endpoint
from .errors import classify
from .framing import Body, Events, JsonLines, ServerSentEvents, looks_like_sse

__all__ = ["read_stream"]

_MAX_ERROR_BYTES = 64 << 10
_DRAIN_SECONDS = 0.25


class RawResponse(NamedTuple):
    status: int
    headers: Mapping[str, str]
    data: AsyncIterator[bytes]


def read_stream(
    endpoint: Endpoint,
    status: int,
    headers: Mapping[str, str],
    source: AsyncIterator[bytes],
    decoder: Decoder,
    *,
    json_lines: bool = False,
) -> AsyncGenerator[StreamChunk, None]:
    """Decode a response that is already open. Errors that `source` raises pass through."""
    return decode(endpoint, nullcontext(RawResponse(status, headers, source)), decoder, json_lines=json_lines)


async def checked_body(endpoint: Endpoint, response: RawResponse) -> Body:
    """The body of a successful response; any other is raised."""
    status, headers, body = response.status, response.headers, Body(response.data)
    if status < 300:
        return body
    text = ""
    if status < 400:
        # Following it could hand the key to another host.
        text = f"redirects are not followed; it points to {headers.get('location', 'nowhere').partition('?')[0]}"
    else:
        with suppress(LlmError):  # The status says enough.
            text = await body.text(_MAX_ERROR_BYTES)
    raise LlmError.of(endpoint.word(classify(text, status, headers)))


async def decode(
    endpoint: Endpoint, opening: AbstractAsyncContextManager[RawResponse], decoder: Decoder, *, json_lines: bool
) -> AsyncGenerator[StreamChunk, None]:
    async with opening as response:
        body = await checked_body(endpoint, response)
        try:
            reads, feed = await _reader(body, decoder, json_lines=json_lines)
            async with aclosing(reads):
                async for events, error_event in reads:
                    for data in events:
                        chunks = feed(data)
                        for chunk in chunks if decoder.mender is None else decoder.mender.mend(chunks):
                            yield chunk
                        if decoder.done:
                            break
                    if decoder.done:
                        break
                    if error_event is not None:
                        raise LlmError.of(classify(error_event))
        except BrokenConnectionError:
            if not decoder.complete:
                raise
        except LlmError as error:
            # Half an event at the very end is a cut stream, not a malformed one.
            if not (body.cut_short and error.code == "MALFORMED_RESPONSE"):
                raise LlmError.of(endpoint.word(error.failure)) from None
        if not (decoder.complete or decoder.done):
            raise LlmError(f"{endpoint.provider} closed the stream before the answer was complete.", "STREAM_CLOSED")
        if not body.ended:  # Reading to the end lets the connection be used again.
            with anyio.move_on_after(_DRAIN_SECONDS), suppress(LlmError):
                await body.text(_MAX_ERROR_BYTES)
    for chunk in (*(decoder.mender.flush() if decoder.mender else ()), *decoder.finish()):
        failure = chunk.reason.failure if isinstance(chunk, Finish) else None
        yield chunk if failure is None else Finish.failed(endpoint.word(failure))


async def _reader(
    body: Body, decoder: Decoder, *, json_lines: bool
) -> tuple[AsyncGenerator[Events, None], Callable[[str], Iterable[StreamChunk]]]:
    start = await body.peek()
    if looks_like_sse(start):
        return body.events(ServerSentEvents()), decoder.feed
    if not start.startswith((b"{", b"[")):
        raise malformed("it is neither an event stream nor JSON. Check that the base URL is the API's")
    return (body.events(JsonLines()), decoder.feed) if json_lines else (_document(body), decoder.document)


async def _document(body: Body) -> AsyncGenerator[Events, None]:
    text = await body.text()
    yield ([], text) if text.startswith("[") else ([text], None)  # Gemini wraps an error in a list.
