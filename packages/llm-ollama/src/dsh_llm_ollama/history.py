"""Encode history, whichever provider it came from, as Ollama's messages."""

import base64
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

from dsh_llm import Block, ImageBlock, Message
from dsh_wire import fit_arguments
from pydantic_core import to_json

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/jpg", "image/webp")

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Encoded:
    said: bytes = b""
    names: dict[str, bytes] = field(default_factory=dict)
    """The tool of each call, by id. Ollama's templates label a result with the name."""
    results: Sequence[tuple[str, bytes]] = ()
    """Each call's id, and its result without the closing brace."""
    result_images: Sequence[bytes] = ()


def encode_history(messages: Iterable[Message]) -> list[bytes]:
    wire: list[bytes] = []
    names: dict[str, bytes] = {}
    images: list[bytes] = []  # Few templates show the images of a tool message, so they follow the results.
    for message in messages:
        encoded = message.derived(_user if message.role == "user" else _assistant)
        for call_id, result in encoded.results:
            wire.append(b'%b,"tool_name":%b}' % (result, names.get(call_id, b'""')))
        images += encoded.result_images
        if encoded.said:
            wire += [*images, encoded.said]
            images.clear()
            names |= encoded.names
    return wire + images


def _user(message: Message) -> _Encoded:
    results, images = [], []
    for block in message.content:
        if block.type == "tool-result":
            text, shown = _content(block.content)
            text = text or ("(an image follows)" if shown else "(no output)")
            result = {"role": "tool", "content": text, "tool_call_id": block.tool_call_id}
            results.append((block.tool_call_id, to_json(result)[:-1]))
            if shown:
                images.append(_said(f"Images from tool call {block.tool_call_id}:", shown))
    rest = [block for block in message.content if block.type != "tool-result"]
    return _Encoded(_said(*_content(rest)) if rest or not results else b"", {}, results, images)


def _said(text: str, images: list[str]) -> bytes:
    return to_json({"role": "user", "content": text, **({"images": images} if images else {})})


def _content(blocks: Iterable[Block]) -> tuple[str, list[str]]:
    texts, images = [], []
    for block in blocks:
        if block.type == "image" and not (fault := image_fault(block)):
            images.append(base64.b64encode(block.data).decode())
        elif block.type == "image":
            texts.append(f"[An image was here. It cannot be shown: {fault}.]")
        elif block.type == "text" and block.text:
            texts.append(block.text)
    return "\n\n".join(texts), images


def image_fault(image: ImageBlock) -> str | None:
    """Why Ollama would fail on an image."""
    if image.media_type not in _IMAGE_TYPES:
        return f"it is {image.media_type}, not PNG, JPEG or WebP"
    return None if image.data else "it is empty"


def _assistant(message: Message) -> _Encoded:
    calls = message.tool_calls
    if not (calls or message.text):
        return _Encoded()  # It would show the model an empty answer to imitate.
    wire: Json = {"role": "assistant", "content": message.text}
    if thinking := message.reasoning:
        wire["thinking"] = thinking
    if not calls:
        return _Encoded(to_json(wire))
    names = {call.id: to_json(call.name) for call in calls}
    listed = b",".join(
        b'{"id":%b,"function":{"index":%d,"name":%b,"arguments":%b}}'
        % (to_json(call.id), index, to_json(call.name), fit_arguments(call.arguments).encode())
        for index, call in enumerate(calls)
    )
    return _Encoded(b'%b,"tool_calls":[%b]}' % (to_json(wire)[:-1], listed), names)
