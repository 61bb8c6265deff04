"""Write a Chat Completions request."""

import base64
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import Any

from dsh_llm import Block, ForceTool, GenerateOptions, ImageBlock, Message, ToolSchema, well_formed
from pydantic_core import to_json

Json = dict[str, Any]


@dataclass(frozen=True, slots=True)
class _Encoded:
    """A message as wire messages. Tool results must directly follow their calls, so they are kept apart."""

    results: bytes = b""
    result_images: bytes = b""
    rest: bytes = b""


@dataclass(frozen=True, eq=False)
class ChatDialect:
    """How one endpoint differs from the others. Keep an instance: encoded history is cached by it."""

    max_tokens_field: str = "max_tokens"
    stream_usage: bool = True
    """Whether it takes `stream_options`."""
    reasoning_field: str | None = None
    """The field in which every assistant message returns its reasoning, if any."""

    def encode(self, options: GenerateOptions, extra: Mapping[str, object] | None = None) -> bytes:
        """The request's body. `extra` has the provider's own fields, such as its thinking switch."""
        body: Json = {
            "model": options.model,
            "stream": True,
            "stream_options": {"include_usage": True} if self.stream_usage else None,
            "tools": [_tool(tool) for tool in options.tools] or None,
            "tool_choice": _tool_choice(options),
            "temperature": options.temperature,
            self.max_tokens_field: options.max_tokens,
            "stop": options.stop or None,
            **(extra or {}),
        }
        head = to_json({key: value for key, value in body.items() if value is not None})
        return b"".join((head[:-1], b',"messages":[', b",".join(self._messages(options)), b"]}"))

    def _messages(self, options: GenerateOptions) -> list[bytes]:
        wire = [to_json({"role": "system", "content": well_formed(options.system)})] if options.system else []
        images: list[bytes] = []
        encode = self._message
        for message in options.messages:
            encoded = message.derived(encode)
            if encoded.results:
                wire.append(encoded.results)
                if encoded.result_images:
                    images.append(encoded.result_images)
            if encoded.rest:
                if images:
                    wire.append(_images_message(images))
                    images = []
                wire.append(encoded.rest)
        return [*wire, _images_message(images)] if images else wire

    def _message(self, message: Message) -> _Encoded:
        if message.role == "assistant":
            return _Encoded(rest=to_json(self._assistant(message)))
        results, images = [], []
        for block in message.content:
            if block.type == "tool-result":
                shown = [_image(part) for part in block.content if part.type == "image"]
                text = block.text or ("(an image follows)" if shown else "(no output)")
                results.append({"role": "tool", "tool_call_id": block.tool_call_id, "content": text})
                if shown:  # The tool role takes only text.
                    images += [{"type": "text", "text": f"Images from tool call {block.tool_call_id}:"}, *shown]
        said = [block for block in message.content if block.type != "tool-result"]
        rest = to_json({"role": "user", "content": _content(said)}) if said or not results else b""
        return _Encoded(to_json(results)[1:-1], to_json(images)[1:-1], rest)

    def _assistant(self, message: Message) -> Json:
        wire: Json = {"role": "assistant", "content": message.text}  # Never null: DeepSeek refuses that.
        if self.reasoning_field is not None:
            wire[self.reasoning_field] = message.reasoning
        if calls := message.tool_calls:
            wire["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in calls
            ]
        return wire


def data_url(image: ImageBlock) -> str:
    return f"data:{image.media_type};base64,{base64.b64encode(image.data).decode()}"


def _image(image: ImageBlock) -> Json:
    return {"type": "image_url", "image_url": {"url": data_url(image)}}


def _images_message(parts: list[bytes]) -> bytes:
    return b'{"role":"user","content":[%b]}' % b",".join(parts)


def _content(blocks: Iterable[Block]) -> str | list[Json]:
    parts = [
        _image(b) if b.type == "image" else {"type": "text", "text": b.text} for b in blocks if b.type != "tool-call"
    ]
    return parts if any("image_url" in part for part in parts) else "\n\n".join(part["text"] for part in parts)


def _tool(tool: ToolSchema) -> Json:
    function = {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
    return {"type": "function", "function": function}


def _tool_choice(options: GenerateOptions) -> str | Json | None:
    choice = options.tool_choice
    if isinstance(choice, ForceTool):
        return {"type": "function", "function": {"name": choice.name}}
    return choice if options.tools and choice != "auto" else None
