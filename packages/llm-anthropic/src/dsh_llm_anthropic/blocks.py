"""Encode one message, whichever provider it came from, as content blocks that the API accepts."""

import base64
import re
from collections.abc import Iterable
from dataclasses import dataclass

from dsh_llm import ImageBlock, Message, TextBlock, ToolCallBlock, ToolResultBlock
from dsh_wire import fit_arguments, fit_call_id, fit_tool_name
from pydantic_core import to_json

from .replay import Json, thinking_blocks

MAX_IMAGE_BYTES = (10 << 20) * 3 // 4
"""The API's limit is 10 MiB of base64."""

_ID = re.compile(r"[a-zA-Z0-9_-]{1,64}")
_IMAGE_STARTS = {
    "image/png": re.compile(rb"\x89PNG"),
    "image/jpeg": re.compile(rb"\xff\xd8\xff"),
    "image/gif": re.compile(rb"GIF8"),
    "image/webp": re.compile(rb"RIFF....WEBP", re.DOTALL),
}


@dataclass(frozen=True, slots=True)
class Call:
    """A `tool_use` block. Its id is written last of all, because it must be unique in the whole history."""

    id: str
    fields: bytes


@dataclass(frozen=True, slots=True)
class Result:
    call_id: str
    content: bytes
    is_error: bool


Piece = bytes | Call | Result


def text(words: str) -> bytes:
    return to_json({"type": "text", "text": words})


def wire_id(call_id: str) -> str:
    return fit_call_id(call_id, _ID, 24)


def user(message: Message) -> list[Piece]:
    pieces: list[Piece] = []
    for block in message.content:
        if block.type == "tool-result":
            pieces += _result(block)
        elif block.type == "text" or block.type == "image":
            pieces += _content([block])
    return pieces or [text("(empty)")]


def without_thinking(message: Message) -> list[Piece]:
    """Another model's reasoning is left out. As text, Claude would imitate it in its answers, or refuse."""
    return _assistant(message, {})


def with_signed_thinking(message: Message) -> list[Piece]:
    blocks = thinking_blocks(message)
    return _assistant(message, {index: block for index, block in blocks.items() if block.get("signature") != ""})


def with_all_thinking(message: Message) -> list[Piece]:
    """For endpoints that sign nothing, yet need their model's thinking back."""
    return _assistant(message, thinking_blocks(message))


def _assistant(message: Message, thinking: dict[int, Json]) -> list[Piece]:
    pieces: list[Piece] = []
    held: list[Piece] = []  # A message may not end in thinking, so that waits for a block to follow it.
    for index, block in enumerate(message.content):
        if index in thinking:
            held.append(to_json(thinking[index]))
        elif block.type == "tool-call" or (block.type == "text" and block.text.strip()):
            pieces += [*held, _call(block) if block.type == "tool-call" else text(block.text)]
            held.clear()
    return pieces


def _call(call: ToolCallBlock) -> Call:
    fields = f'"name":"{fit_tool_name(call.name)}","input":{fit_arguments(call.arguments)}'
    return Call(wire_id(call.id), fields.encode())


def _result(result: ToolResultBlock) -> list[Piece]:
    # An error result may hold only text, so its images follow it.
    inside = [block for block in result.content if block.type == "text" or not result.is_error]
    after = [block for block in result.content if block.type == "image" and result.is_error]
    content = b",".join(_content(inside)) or text("(no output)")
    return [Result(wire_id(result.tool_call_id), content, result.is_error), *_content(after)]


def _content(blocks: Iterable[TextBlock | ImageBlock]) -> list[bytes]:
    return [_image(b) if b.type == "image" else text(b.text) for b in blocks if b.type == "image" or b.text.strip()]


def image_fault(image: ImageBlock) -> str | None:
    """Why the API would refuse an image."""
    if _media_type(image) not in _IMAGE_STARTS:
        return f"it is {image.media_type}, not PNG, JPEG, GIF or WebP"
    if not 0 < len(image.data) <= MAX_IMAGE_BYTES:
        return f"it has {len(image.data):,} bytes, not 1 to {MAX_IMAGE_BYTES:,}"
    return None


def _media_type(image: ImageBlock) -> str:
    """The API refuses a type that does not match the bytes, and file names often lie."""
    return next((kind for kind, start in _IMAGE_STARTS.items() if start.match(image.data)), image.media_type)


def _image(image: ImageBlock) -> bytes:
    if fault := image_fault(image):
        return text(f"[An image was here. It cannot be shown: {fault}.]")
    source = {"type": "base64", "media_type": _media_type(image), "data": base64.b64encode(image.data).decode()}
    return to_json({"type": "image", "source": source})
