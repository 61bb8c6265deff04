"""Fit a request to its adapter and model, or refuse it before anything is sent."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any, get_args

from .adapter import LlmAdapter, ModelInfo, Option
from .errors import LlmError
from .messages import Block, Message, TextBlock, well_formed, well_formed_json
from .options import GenerateOptions

_UNSET = (None, (), "auto")
_NO_IMAGE = TextBlock("[An image was here. This model cannot see images.]")


def prepare(
    options: GenerateOptions, adapter: LlmAdapter, model: ModelInfo, routes: Mapping[str, LlmAdapter]
) -> GenerateOptions:
    """The request as the adapter gets it. The caller's messages are left as they were."""
    name = f"{options.provider}/{options.model}"
    for option in get_args(Option):
        if option not in adapter.supports and getattr(options, option) not in _UNSET:
            raise LlmError.unsupported(option, f"the adapter for {name} does not list it in `supports`.")
    if options.reasoning_effort not in (None, *model.efforts):
        offered = f"takes {', '.join(model.efforts)}" if model.efforts else "has no efforts"
        raise LlmError.unsupported("reasoning_effort", f"{name} {offered}, not {options.reasoning_effort!r}.")
    messages = [
        message.derived(_without_replay_state)
        if message.replay_state is not None and routes.get(message.provider or "") is not adapter
        else message
        for message in options.messages
    ]
    if not model.images:
        if any(block.type == "image" for block in messages[-1].content):
            raise LlmError.unsupported("messages", f"{name} cannot see images.")
        # Older images and those from tools must not lock the model out of a conversation.
        messages = [message.derived(_without_images) or message for message in messages]
    system, stop = options.system and well_formed(options.system), [well_formed(text) for text in options.stop]
    schema = options.output_schema and well_formed_json(options.output_schema)
    return replace(options, messages=messages, system=system, stop=stop, output_schema=schema)


def _without_replay_state(message: Message) -> Message:
    return replace(message, replay_state=None)


def _without_images(message: Message) -> Message | None:
    content = _text_only(message.content)
    return None if content == message.content else replace(message, content=content)


def _text_only(blocks: tuple[Block, ...]) -> tuple[Any, ...]:
    return tuple(
        replace(block, content=_text_only(block.content))
        if block.type == "tool-result"
        else (_NO_IMAGE if block.type == "image" else block)
        for block in blocks
    )
