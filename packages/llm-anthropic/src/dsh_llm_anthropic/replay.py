"""Thinking that must go back exactly as it came: what is kept of it, and how that is checked.

Each thinking block, even a redacted one or one with no text, is a reasoning block with an entry in the state.
"""

import hashlib
import logging
from collections.abc import Sequence
from typing import Any

from dsh_llm import Message, ReplayState, well_formed

logger = logging.getLogger("dsh.llm")

Json = dict[str, Any]

_FORMAT = "anthropic-messages/1"


def signed(text: str, signature: str) -> Json:
    return {"signature": well_formed(signature), "digest": _digest(text)}


def redacted(data: str) -> Json:
    return {"redacted": well_formed(data)}


def state_of(entries: Sequence[Json | None]) -> ReplayState | None:
    return ReplayState({"format": _FORMAT}, tuple(entries)) if any(entries) else None


def thinking_blocks(message: Message) -> dict[int, Json]:
    """The wire form of a message's thinking, by position. None of it, if the state does not fit the content."""
    state = message.replay_state
    if state is None:
        return {}
    try:
        if state.response != {"format": _FORMAT}:
            raise ValueError("it has another format")
        pairs = enumerate(zip(message.content, state.blocks or (), strict=True))
        return {index: _block(block.text, entry) for index, (block, entry) in pairs if block.type == "reasoning"}
    except (ValueError, TypeError):
        logger.warning("A message from %s is sent without its thinking. [INVALID_REPLAY_STATE]", message.provider)
        return {}


def _block(text: str, entry: object) -> Json:
    match entry:
        case {"redacted": str(data)} if data and data.isascii() and not text:
            return {"type": "redacted_thinking", "data": data}
        case {"signature": str(signature), "digest": digest} if signature.isascii() and digest == _digest(text):
            return {"type": "thinking", "thinking": text, "signature": signature}
    raise ValueError("an entry does not belong to its block")


def _digest(text: str) -> str:
    return hashlib.blake2b(well_formed(text).encode(), digest_size=8).hexdigest()
