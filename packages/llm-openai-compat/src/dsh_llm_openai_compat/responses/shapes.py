"""The fields of a Responses event that matter, and the replay state that is made from them."""

from typing import Any, Literal, NotRequired

from pydantic import TypeAdapter
from typing_extensions import TypedDict


class Part(TypedDict, total=False):
    type: str | None
    text: str | None
    refusal: str | None


class WireItem(TypedDict, total=False):
    id: str | None
    call_id: str | None
    name: str | None
    arguments: Any
    phase: str | None
    content: list[Part] | str | None
    summary: list[Part] | None
    encrypted_content: str | None
    signature: str | None
    format: str | None


class Details(TypedDict, total=False):
    cached_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None


class WireUsage(TypedDict, total=False):
    input_tokens: int | None
    output_tokens: int | None
    total_tokens: int | None
    input_tokens_details: Details | None
    output_tokens_details: Details | None


class Incomplete(TypedDict, total=False):
    reason: str | None


class WireResponse(TypedDict, total=False):
    status: str | None
    output: list[dict[str, Any]] | None
    usage: WireUsage | None
    incomplete_details: Incomplete | None
    error: Any


class WireEvent(TypedDict, total=False):
    """Events of unknown types use these names for other things, hence `Any`."""

    type: str | None
    delta: Any
    output_index: int | None
    item_id: str | None
    content_index: int | None
    summary_index: int | None
    item: dict[str, Any] | None
    response: WireResponse | None
    text: Any
    arguments: Any
    refusal: Any
    error: Any
    choices: Any


class Reasoning(TypedDict):
    """A reasoning item, as it is sent back."""

    type: Literal["reasoning"]
    summary: list[Part]
    id: NotRequired[str]
    content: NotRequired[list[Part]]
    encrypted_content: NotRequired[str]
    signature: NotRequired[str]
    format: NotRequired[str]


class Entry(TypedDict):
    """The state of a text or call block.

    It holds the reasoning that led to the block. So when the block is dropped its reasoning goes
    too, and none is ever sent without the item that followed it, which gives a 400.
    """

    id: str | None
    phase: str | None
    reasoning: list[Reasoning]


class Kept(TypedDict):
    api: Literal["responses"]


State = tuple[Kept, list[Entry | None]]

EVENT: TypeAdapter[WireEvent | None] = TypeAdapter(WireEvent | None)
ITEM = TypeAdapter(WireItem)
RESPONSE = TypeAdapter(WireResponse)
STATE: TypeAdapter[State] = TypeAdapter(State)
