"""Write a Chat Completions request."""

import base64
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from typing import Any, Literal

from dsh_llm import Block, ForceTool, GenerateOptions, ImageBlock, Message, ToolCallBlock, ToolSchema
from pydantic_core import to_json

from ..body import join_body
from .replay import STATE, read_state

Json = dict[str, Any]

NO_ANSWER = "(no answer)"
"""The text of an assistant turn that an endpoint requires where the model said nothing."""

_BRIDGE = to_json({"role": "assistant", "content": NO_ANSWER})
_UNSIGNED = {"google": {"thought_signature": "skip_thought_signature_validator"}}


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
    blank_reasoning: str = ""
    """What that field holds for a message that has none."""
    replay_model: str | None = None
    """The model whose messages return their replay state, as `ChatDecoder(keep_state=True)` made it."""
    echo_reasoning: bool = False
    """Whether that model's reasoning returns in the field in which it came."""
    null_content: bool = False
    """Whether a message with calls and no text has null content. DeepSeek refuses null; Bedrock refuses ""."""
    signed_calls: bool = False
    """Whether calls need a thought signature. Those of another model get Gemini's stand-in."""
    user_follows: Literal["any", "not-tool", "assistant"] = "any"
    """What a user message may follow. Elsewhere an assistant message is put between."""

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
        return join_body(body, "messages", self._messages(options))

    def _messages(self, options: GenerateOptions) -> list[bytes]:
        wire = [to_json({"role": "system", "content": options.system})] if options.system else []
        needs_bridge = {"any": (), "not-tool": ("tool",), "assistant": ("tool", "user")}[self.user_follows]
        last = ""
        for role, encoded in self._turns(options.messages):
            if role == "user" and last in needs_bridge:
                wire.append(_BRIDGE)
            wire.append(encoded)
            last = role
        return wire

    def _turns(self, messages: Iterable[Message]) -> Iterator[tuple[str, bytes]]:
        images: list[bytes] = []
        encode = self._message
        for message in messages:
            encoded = message.derived(encode)
            if encoded.results:
                yield "tool", encoded.results
                if encoded.result_images:
                    images.append(encoded.result_images)
            if encoded.rest:
                if images:
                    yield "user", _images_message(images)
                    images = []
                yield message.role, encoded.rest
        if images:
            yield "user", _images_message(images)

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
        own = self.replay_model is not None and message.model == self.replay_model
        kept, extras = (read_state(message, STATE) if own else None) or (None, [None] * len(message.content))
        wire: Json = {"role": "assistant", "content": message.text}
        if field := self.reasoning_field or (kept and self.echo_reasoning and kept["reasoning_field"]):
            wire[field] = message.reasoning or self.blank_reasoning
        if kept and kept["reasoning_details"]:
            wire["reasoning_details"] = kept["reasoning_details"]
        blocks = zip(message.content, extras, strict=True)
        if calls := [_call(block, extra) for block, extra in blocks if block.type == "tool-call"]:
            wire["tool_calls"] = calls
            if self.signed_calls:
                calls[0].setdefault("extra_content", _UNSIGNED)
            if self.null_content and not message.text.strip():
                wire["content"] = None
        return wire


def _call(call: ToolCallBlock, extra_content: Json | None) -> Json:
    wire = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
    return {**wire, "extra_content": extra_content} if extra_content else wire


def data_url(image: ImageBlock) -> str:
    """An image as a `data:` URL."""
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
