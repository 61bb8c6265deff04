"""The base of a protocol's decoder: events in, chunks out."""

import json
from abc import ABC, abstractmethod
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import TypeVar

from dsh_llm import Delta, LlmError, StreamChunk, ToolCallDelta, describe_invalid, well_formed
from pydantic import TypeAdapter, ValidationError

T = TypeVar("T")


class Decoder(ABC):
    """Decodes one response. It does no I/O, so how the bytes were split cannot matter.

    Yield deltas, usage and the finish; the runtime supplies each block's start and end.
    """

    done = False
    """Set on the protocol's last event; nothing after it is read."""
    complete = False
    """Set once the answer is whole, even if the connection then breaks."""
    mender: "Mender | None" = None

    @abstractmethod
    def feed(self, data: str) -> Iterable[StreamChunk]:
        """Decode the data of one event."""

    @abstractmethod
    def finish(self) -> Iterable[StreamChunk]:
        """Yield usage and the finish. Called only when `complete` or `done` is set."""

    def document(self, text: str) -> Iterable[StreamChunk]:
        """Decode a server's one JSON answer to a request for a stream."""
        return self.feed(text)

    def parse(self, shape: TypeAdapter[T], data: str) -> T:
        """Validate an event, or raise `MALFORMED_RESPONSE`."""
        try:
            return shape.validator.validate_json(data)  # type: ignore[no-any-return]
        except ValidationError:
            pass
        # Pydantic refuses half of a surrogate pair, which providers send when a token splits an emoji.
        self.mender = self.mender or Mender()
        try:
            return shape.validate_python(json.loads(data, strict=False))
        except ValidationError as error:
            raise malformed(f"an event has an unexpected shape ({describe_invalid(error)})") from None
        except (ValueError, RecursionError):
            raise malformed("an event is not valid JSON") from None


def malformed(reason: str) -> LlmError:
    """The error for a response that breaks its protocol."""
    return LlmError(f"The response cannot be read: {reason}.", "MALFORMED_RESPONSE")


class Mender:
    """Holds the first half of a surrogate pair back until its block's next delta."""

    def __init__(self) -> None:
        self._held: dict[int, tuple[Delta, str]] = {}

    def mend(self, chunks: Iterable[StreamChunk]) -> Iterator[StreamChunk]:
        for chunk in chunks:
            if not isinstance(chunk, Delta):
                yield chunk
                continue
            text = chunk.arguments_delta if isinstance(chunk, ToolCallDelta) else chunk.text
            text = self._held.pop(chunk.index, (chunk, ""))[1] + text
            if "\ud800" <= text[-1:] <= "\udbff":
                self._held[chunk.index], text = (chunk, text[-1]), text[:-1]
            yield _with_text(chunk, text)

    def flush(self) -> list[StreamChunk]:
        return [_with_text(chunk, half) for chunk, half in self._held.values()]


def _with_text(chunk: Delta, text: str) -> Delta:
    if isinstance(chunk, ToolCallDelta):
        return replace(chunk, arguments_delta=well_formed(text))
    return replace(chunk, text=well_formed(text))
