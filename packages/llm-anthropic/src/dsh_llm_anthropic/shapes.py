"""The fields of a Messages event that matter. On a compatible endpoint, any of them may be absent or null."""

from typing import Any

from pydantic import TypeAdapter
from typing_extensions import TypedDict


class OutputDetails(TypedDict, total=False):
    thinking_tokens: int | None


class WireUsage(TypedDict, total=False):
    input_tokens: int | None
    output_tokens: int | None
    cache_read_input_tokens: int | None
    cache_creation_input_tokens: int | None
    output_tokens_details: OutputDetails | None


class StopDetails(TypedDict, total=False):
    explanation: str | None


class WireBlock(TypedDict, total=False):
    type: str
    text: str | None
    thinking: str | None
    signature: str | None
    data: str | None
    id: str | int | None
    name: str | None
    input: Any


class Ending(TypedDict, total=False):
    stop_reason: str | None
    stop_details: StopDetails | None


class WireDelta(Ending, total=False):
    text: str | None
    partial_json: str | None
    thinking: str | None
    signature: str | None


class WireMessage(Ending, total=False):
    content: list[WireBlock] | None
    usage: WireUsage | None


class WireEvent(TypedDict, total=False):
    type: str
    index: int | None
    delta: WireDelta | None
    content_block: WireBlock | None
    message: WireMessage | str | None
    usage: WireUsage | None
    error: Any


EVENT: TypeAdapter[WireEvent | None] = TypeAdapter(WireEvent | None)
MESSAGE = TypeAdapter(WireMessage)
