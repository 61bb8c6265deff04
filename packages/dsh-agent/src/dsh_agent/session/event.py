"""A log entry, and how messages and requests are written in one. This is the stored format."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from dsh_llm import (
    Block,
    ForceTool,
    GenerateOptions,
    ImageBlock,
    Message,
    ReasoningBlock,
    ReplayState,
    TextBlock,
    ToolCallBlock,
    ToolResultBlock,
    ToolSchema,
    well_formed,
)
from pydantic_core import PydanticSerializationError, from_json, to_json, to_jsonable_python

from ..errors import AgentError
from .store import Record

Json = dict[str, Any]

MESSAGE_EVENTS = frozenset({"user/message", "assistant/message", "tool/result"})

_SETTINGS = ("system", "temperature", "max_tokens", "stop", "reasoning_effort", "output_schema")


@dataclass(slots=True)  # Not frozen, which would treble the cost of making one.
class Event:
    """One entry of a session's log."""

    type: str
    seq: int
    """From 0, with no gaps."""
    time: int
    """Milliseconds since the Unix epoch."""
    data: Mapping[str, Any]

    @classmethod
    def of(cls, record: Record) -> "Event":
        """Read a stored record."""
        return cls(record.type, record.seq, record.time, from_json(record.data))


DAMAGE = (ValueError, LookupError, TypeError, AttributeError)
"""What reading a record raises if it is not as it was written."""


def damaged(session_id: str, record: Record) -> AgentError:
    return AgentError(f"Event {record.seq} of session {session_id} is damaged.", "STORE_FAILED")


def dump(value: object, inf_nan_mode: Literal["null", "constants"] = "null") -> bytes:
    """JSON in which a lone surrogate, as in a file name that is not UTF-8, has become U+FFFD."""
    try:
        return to_json(value, inf_nan_mode=inf_nan_mode)
    except PydanticSerializationError as error:
        if "surrogate" not in str(error):
            raise
        try:
            text = json.dumps(value, ensure_ascii=False, default=to_jsonable_python)
        except (TypeError, ValueError):
            raise error from None
        return to_json(from_json(well_formed(text)), inf_nan_mode=inf_nan_mode)


def encode_message(message: Message, images: dict[str, bytes]) -> Json:
    """A message as JSON. Each image becomes its SHA-256, and its bytes are added to `images`."""
    data: Json = {"role": message.role, "content": [_encode_block(block, images) for block in message.content]}
    if message.provider is not None:
        data |= {"provider": message.provider, "model": message.model}
    if (state := message.replay_state) is not None:
        data["replay_state"] = {"response": state.response, "blocks": state.blocks}
    return data


def decode_message(data: Json, images: Mapping[str, bytes]) -> Message:
    state = data.get("replay_state")
    if state is not None:
        state = ReplayState(state["response"], None if state["blocks"] is None else tuple(state["blocks"]))
    content = tuple([_decode_block(block, images) for block in data["content"]])
    return Message(data["role"], content, data.get("provider"), data.get("model"), state)


def _encode_block(block: Block, images: dict[str, bytes]) -> Json:
    if block.type == "tool-call":
        return {"type": block.type, "id": block.id, "name": block.name, "arguments": block.arguments}
    if block.type == "tool-result":
        content = [_encode_block(part, images) for part in block.content]
        return {"type": block.type, "tool_call_id": block.tool_call_id, "content": content, "is_error": block.is_error}
    if block.type == "image":
        digest = hashlib.sha256(block.data).hexdigest()
        images[digest] = block.data
        return {"type": block.type, "sha256": digest, "media_type": block.media_type}
    return {"type": block.type, "text": block.text}


def _decode_block(data: Json, images: Mapping[str, bytes]) -> Any:
    kind = data["type"]
    if kind == "tool-call":
        return ToolCallBlock(data["id"], data["name"], data["arguments"])
    if kind == "tool-result":
        content = tuple([_decode_block(part, images) for part in data["content"]])
        return ToolResultBlock(data["tool_call_id"], content, data["is_error"])
    if kind == "image":
        return ImageBlock(images[data["sha256"]], data["media_type"])
    return {"text": TextBlock, "reasoning": ReasoningBlock}[kind](data["text"])


def encode_header(options: GenerateOptions) -> Json:
    """All of a request that the model sees, but its messages."""
    header: Json = {"provider": options.provider, "model": options.model}
    header |= {name: value for name in _SETTINGS if (value := getattr(options, name)) not in (None, ())}
    if options.tools:
        header["tools"] = [
            {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
            for tool in options.tools
        ]
    if (choice := options.tool_choice) != "auto":
        header["tool_choice"] = {"name": choice.name} if isinstance(choice, ForceTool) else choice
    return header


def decode_request(header: Mapping[str, Any], messages: Sequence[Message]) -> GenerateOptions:
    choice = header.get("tool_choice", "auto")
    tools = [ToolSchema(**tool) for tool in header.get("tools", ())]
    fields = {**header, "tools": tools, "tool_choice": choice if isinstance(choice, str) else ForceTool(**choice)}
    return GenerateOptions(messages=messages, **fields)
