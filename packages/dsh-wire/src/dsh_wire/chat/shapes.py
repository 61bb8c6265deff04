"""The fields of a Chat Completions event that matter. Any of them may be absent or null."""

from typing import Any

from pydantic import TypeAdapter
from typing_extensions import TypedDict


class Function(TypedDict, total=False):
    name: str | None
    arguments: Any


class CallFragment(TypedDict, total=False):
    index: int | None
    id: str | int | None
    function: Function | None
    extra_content: Any


class TokenDetails(TypedDict, total=False):
    cached_tokens: int | None
    cache_write_tokens: int | None
    reasoning_tokens: int | None


class WireUsage(TypedDict, total=False):
    prompt_tokens: int | None
    completion_tokens: int | None
    total_tokens: int | None
    cached_tokens: int | None
    prompt_cache_hit_tokens: int | None
    cache_creation_input_tokens: int | None
    prompt_tokens_details: TokenDetails | None
    completion_tokens_details: TokenDetails | None


class WireDelta(TypedDict, total=False):
    content: Any
    reasoning_content: str | None
    reasoning: str | None
    reasoning_details: Any
    refusal: str | None
    tool_calls: list[CallFragment] | None


class Choice(TypedDict, total=False):
    delta: WireDelta | None
    message: WireDelta | None
    finish_reason: str | None
    usage: WireUsage | None
    error: Any


class WireEvent(TypedDict, total=False):
    choices: list[Choice] | None
    usage: WireUsage | None
    error: Any


EVENT: TypeAdapter[WireEvent | None] = TypeAdapter(WireEvent | None)
