"""Estimate the size of a context without a tokenizer."""

from collections.abc import Iterable

from dsh_llm import Block, Message
from pydantic_core import to_json

from .session.transcript import Transcript

_IMAGE = 1500
_PER_BLOCK = 4


def text_tokens(text: str) -> int:
    """About 3.5 ASCII characters make a token, and one CJK character does. UTF-8's length tells them apart."""
    extra_bytes = 0 if text.isascii() else len(text.encode()) - len(text)
    return round(len(text) * 0.28 + extra_bytes * 0.36)


def _block_tokens(block: Block) -> int:
    if block.type == "tool-result":
        return _PER_BLOCK + sum(map(_block_tokens, block.content))
    if block.type == "image":
        return _IMAGE
    return _PER_BLOCK + text_tokens(block.name + block.arguments if block.type == "tool-call" else block.text)


def _message_tokens(message: Message) -> int:
    return sum(map(_block_tokens, message.content))


def message_tokens(messages: Iterable[Message]) -> int:
    return sum([message.derived(_message_tokens) for message in messages])


def header_tokens(transcript: Transcript) -> int:
    return text_tokens(to_json(transcript.header).decode())


def context_tokens(transcript: Transcript) -> int:
    """The size of the next request: the provider's last count, and an estimate of what has been added since."""
    tokens, covered = transcript._history.measured
    return (tokens or header_tokens(transcript)) + message_tokens(transcript.messages[covered if tokens else 0 :])
