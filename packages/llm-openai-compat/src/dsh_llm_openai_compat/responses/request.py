"""Write a Responses request. Nothing is stored on the server, so each holds the whole history."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass

from dsh_llm import Block, ForceTool, GenerateOptions, Message, ToolSchema
from dsh_wire import join_body
from dsh_wire.chat import data_url, read_state
from pydantic_core import to_json

from ..compat import Fields
from .shapes import STATE, Entry

_NO_STATE: Entry = {"id": None, "phase": None, "reasoning": []}


@dataclass(frozen=True, eq=False)
class ResponsesDialect:
    model: str
    encrypted_reasoning: bool

    def encode(self, options: GenerateOptions, extra: Mapping[str, object]) -> bytes:
        body = {
            "model": options.model,
            "stream": True,
            "store": False,
            "include": ["reasoning.encrypted_content"] if self.encrypted_reasoning else None,
            "instructions": options.system or None,
            "tools": [_tool(tool) for tool in options.tools] or None,
            "tool_choice": _tool_choice(options),
            "temperature": options.temperature,
            "max_output_tokens": options.max_tokens,
            **extra,
        }
        encode = self._message
        return join_body(body, "input", [message.derived(encode) for message in options.messages])

    def _message(self, message: Message) -> bytes:
        items = self._assistant(message) if message.role == "assistant" else _user(message)
        return to_json(list(items))[1:-1]

    def _assistant(self, message: Message) -> Iterator[Mapping[str, object]]:
        _, entries = read_state(message, STATE) or (None, [None] * len(message.content))
        reasoned = False
        for block, stored in zip(message.content, entries, strict=True):
            entry = stored or _NO_STATE
            if block.type != "tool-call" and not (block.type == "text" and block.text):
                continue
            if entry["reasoning"] and message.model == self.model:  # Only its author can decrypt it.
                yield from entry["reasoning"]
                reasoned = True
            # An id ties an item to its reasoning: with one of the two alone, the server asks for the other.
            item: Fields = {"id": entry["id"]} if reasoned and entry["id"] else {}
            if block.type == "tool-call":
                item |= {"type": "function_call", "call_id": block.id, "name": block.name, "arguments": block.arguments}
            elif item:
                part = {"type": "output_text", "text": block.text, "annotations": []}
                item |= {"type": "message", "role": "assistant", "status": "completed", "content": [part]}
            else:
                item = {"type": "message", "role": "assistant", "content": block.text}
            yield {**item, "phase": entry["phase"]} if entry["phase"] else item


def _user(message: Message) -> Iterator[Fields]:
    for block in message.content:
        if block.type == "tool-result":
            shows = any(part.type == "image" for part in block.content)
            output = _parts(block.content) if shows else block.text or "(no output)"
            yield {"type": "function_call_output", "call_id": block.tool_call_id, "output": output}
    if parts := _parts(message.content):
        yield {"type": "message", "role": "user", "content": parts}


def _parts(blocks: Iterable[Block]) -> list[Fields]:
    parts: list[Fields] = []
    for block in blocks:
        if block.type == "image":
            parts.append({"type": "input_image", "image_url": data_url(block), "detail": "auto"})
        elif block.type == "text" and block.text:
            parts.append({"type": "input_text", "text": block.text})
    return parts


def _tool(tool: ToolSchema) -> Fields:
    # Left unsaid, this API makes a schema strict, and so every optional argument required.
    described = {"name": tool.name, "description": tool.description, "parameters": dict(tool.parameters)}
    return {"type": "function", **described, "strict": False}


def _tool_choice(options: GenerateOptions) -> str | Fields | None:
    if isinstance(options.tool_choice, ForceTool):
        return {"type": "function", "name": options.tool_choice.name}
    return options.tool_choice if options.tools and options.tool_choice != "auto" else None
