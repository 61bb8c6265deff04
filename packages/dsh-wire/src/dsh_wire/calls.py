"""Tool calls that any model made, in the form that this provider takes."""

import hashlib
import json
import math
import re
import string
from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dsh_llm import Block, Message, well_formed
from pydantic_core import PydanticSerializationError, from_json, to_json

_ALPHABET = string.ascii_letters + string.digits


def fit_call_id(call_id: str, pattern: re.Pattern[str], length: int) -> str:
    """The id itself if all of it matches `pattern`, else a hash of it in `length` letters and digits.

    It depends on the id alone, so a call and its result agree, and history is the same at every step.
    """
    if pattern.fullmatch(call_id):
        return call_id
    return _hashed(call_id, length)


def _hashed(call_id: str, length: int) -> str:
    digest = hashlib.shake_128(call_id.encode("utf-8", "surrogatepass")).digest(length)
    return "".join(_ALPHABET[byte % len(_ALPHABET)] for byte in digest)


def distinct_call_ids(messages: Sequence[Message]) -> Sequence[Message]:
    """The history with no id used twice. Some models number their calls afresh in each reply."""
    called = [call_id for message in messages for call_id in message.derived(_call_ids)]
    if len(set(called)) == len(called):
        return messages
    uses: Counter[str] = Counter()
    distinct = []
    for message in messages:
        counts = []
        for block in message.content:
            if block.type == "tool-call":
                uses[block.id] += 1
                counts.append(uses[block.id])
            else:
                counts.append(uses[block.tool_call_id] if block.type == "tool-result" else 0)
        distinct.append(message.derived(_Renumber(tuple(counts))) if max(counts, default=0) > 1 else message)
    return distinct


def _call_ids(message: Message) -> list[str]:
    return [call.id for call in message.tool_calls]


@dataclass(frozen=True, slots=True)
class _Renumber:
    """Equal ones share a result in `Message.derived`, so the new message keeps its encoding from step to step."""

    counts: tuple[int, ...]

    def __call__(self, message: Message) -> Message:
        content: list[Block] = []
        for block, count in zip(message.content, self.counts, strict=True):
            if count > 1 and block.type == "tool-call":
                block = replace(block, id=_hashed(f"{block.id} {count}", 24))
            elif count > 1 and block.type == "tool-result":
                block = replace(block, tool_call_id=_hashed(f"{block.tool_call_id} {count}", 24))
            content.append(block)
        return replace(message, content=tuple(content))


def fit_tool_name(name: str) -> str:
    """A name that a model wrote, in the letters and length that strict APIs take."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name)[:64] or "unnamed"


def arguments_text(arguments: object) -> str:
    """A call's arguments as text: the provider's own if it sent text, else compact JSON."""
    if arguments is None or isinstance(arguments, str):
        return arguments or ""
    try:
        return to_json(arguments).decode()
    except PydanticSerializationError:  # It is faster, but refuses half of a surrogate pair and deep nesting.
        return well_formed(json.dumps(arguments, ensure_ascii=False, separators=(",", ":")))


def fit_arguments(arguments: str) -> str:
    """The model's own text if that is a JSON object; else an object that shows the model what it wrote.

    Servers parse the calls in history, so one bad call would otherwise fail every later request.
    """
    text = arguments.strip() or "{}"
    try:
        # The first refuses half a surrogate pair and deep nesting; the second, numbers that no float can hold.
        if isinstance(from_json(text, allow_inf_nan=False), dict):
            json.loads(text, parse_float=_finite, parse_int=_finite)
            return text
    except ValueError:
        pass
    return to_json({"invalid_json": arguments}).decode()


def _finite(number: str) -> None:
    if not math.isfinite(float(number)):
        raise ValueError(number)
