"""What an endpoint wants back with its own messages: signed reasoning, and signatures on calls."""

import logging
from typing import Any, Literal, TypeVar

from dsh_llm import Message, ReplayState, well_formed
from pydantic import JsonValue, TypeAdapter
from pydantic_core import to_json
from typing_extensions import TypedDict

from .calls import Call
from .shapes import WireDelta

T = TypeVar("T")

logger = logging.getLogger("dsh.llm")

_STREAMED = {"reasoning.text": "text", "reasoning.summary": "summary"}


class Kept(TypedDict):
    api: Literal["chat"]
    reasoning_field: Literal["reasoning_content", "reasoning"] | None
    reasoning_details: list[dict[str, JsonValue]]


State = tuple[Kept, list[dict[str, JsonValue] | None]]
"""The response's part, and each block's `extra_content`."""

STATE: TypeAdapter[State] = TypeAdapter(State)


def read_state(message: Message, shape: TypeAdapter[T]) -> T | None:
    """A message's replay state as `(response, blocks)`. If it is unusable, the content alone must do."""
    state = message.replay_state
    if state is None:
        return None
    try:
        if len(state.blocks or ()) == len(message.content):
            return shape.validate_json(to_json((state.response, state.blocks)))
    except (ValueError, TypeError):
        pass
    logger.warning("A message from %s is sent without its replay state. [INVALID_REPLAY_STATE]", message.provider)
    return None


class Recorder:
    """Gathers one response's state."""

    def __init__(self) -> None:
        self._field: str | None = None
        self._details: list[tuple[dict[str, Any], list[str]]] = []

    def add(self, delta: WireDelta) -> None:
        if self._field is None:
            self._field = next(filter(delta.get, ("reasoning_content", "reasoning")), None)
        details = delta.get("reasoning_details")
        for detail in details if isinstance(details, list) else ():
            if isinstance(detail, dict):
                self._add_detail(detail)

    def _add_detail(self, piece: dict[str, Any]) -> None:
        """Text arrives a token at a time and its signature last, but they must go back as one entry."""
        field = _STREAMED.get(str(piece.get("type")))
        last = self._details[-1][0] if self._details else {}
        same = all(last.get(key) == piece.get(key) for key in ("type", "index"))
        if field is None or not same or (last.get("signature") and piece.get(field)):
            self._details.append(({}, []))
        detail, parts = self._details[-1]
        detail.update((key, value) for key, value in piece.items() if not detail.get(key))
        if field is not None and isinstance(text := piece.get(field), str):
            parts.append(text)

    def state(self, blocks: int, calls: list[Call], *, cut: bool) -> ReplayState | None:
        # Reasoning that was cut short has no signature, or one for calls that are then dropped.
        details = [] if cut else [_whole(detail, parts) for detail, parts in self._details]
        extras = {call.block: call.extra_content for call in calls if call.extra_content}
        if not (self._field or details or extras):
            return None
        kept = {"api": "chat", "reasoning_field": self._field, "reasoning_details": details}
        return ReplayState(kept, tuple(map(extras.get, range(blocks))))


def _whole(detail: dict[str, Any], parts: list[str]) -> dict[str, Any]:
    return {**detail, _STREAMED[detail["type"]]: well_formed("".join(parts))} if parts else detail
