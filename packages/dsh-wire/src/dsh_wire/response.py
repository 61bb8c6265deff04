"""Read an HTTP response, from any client, into chunks."""

from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, suppress

import anyio
from dsh_llm import Finish, LlmError, StreamChunk
from httpx_sse import ServerSentEvent

from .decoder import Decoder, malformed
from .endpoint import BrokenConnectionError, Endpoint
from .errors import classify
from .framing import Body, looks_like_sse, parse_sse

_MAX_ERROR_BYTES = 64 << 10
_DRAIN_SECONDS = 0.25
_DOCUMENT = "\ndocument"  # An event name that no server can send.


async def raise_for_status(endpoint: Endpoint, status: int, headers: Mapping[str, str], body: Body) -> None:
    if status < 300:
        return
    text = ""
    if status < 400:
        # Following it could hand the key to another host.
        text = f"redirects are not followed; it points to {headers.get('location', 'nowhere').partition('?')[0]}"
    else:
        with suppress(LlmError):  # The status says enough.
            text = await body.text(_MAX_ERROR_BYTES)
    raise LlmError.of(endpoint.word(classify(text, status, headers)))


async def read_stream(
    endpoint: Endpoint,
    status: int,
    headers: Mapping[str, str],
    source: AsyncIterator[bytes],
    decoder: Decoder,
    *,
    json_lines: bool = False,
) -> AsyncGenerator[StreamChunk, None]:
    """Decode a response. `source` must raise its read errors as `endpoint.broke` or `.timed_out`."""
    body = Body(source)
    await raise_for_status(endpoint, status, headers, body)
    try:
        async with aclosing(body.sse()) as lines, aclosing(await _events(body, lines, json_lines)) as events:
            async for event in events:
                body.pending = 0
                if event.event == "error":
                    raise LlmError.of(classify(event.data))
                if data := event.data:
                    chunks = decoder.document(data) if event.event == _DOCUMENT else decoder.feed(data)
                    for chunk in chunks if decoder.mender is None else decoder.mender.mend(chunks):
                        yield chunk
                    if decoder.done:
                        break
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
            await body.drain()
    for chunk in (*(decoder.mender.flush() if decoder.mender else ()), *decoder.finish()):
        failure = chunk.reason.failure if isinstance(chunk, Finish) else None
        yield chunk if failure is None else Finish.failed(endpoint.word(failure))


async def _events(body: Body, lines: AsyncIterator[bytes], json_lines: bool) -> AsyncGenerator[ServerSentEvent, None]:
    start = await body.peek()
    if not start or looks_like_sse(start):
        return parse_sse(lines)
    if not start.startswith((b"{", b"[")):
        raise malformed("it is neither an event stream nor JSON. Check that the base URL is the API's")
    return body.json_lines() if json_lines else _document(body)


async def _document(body: Body) -> AsyncGenerator[ServerSentEvent, None]:
    text = await body.text()
    # Gemini wraps an error in a list.
    yield ServerSentEvent("error" if text.startswith("[") else _DOCUMENT, text)
