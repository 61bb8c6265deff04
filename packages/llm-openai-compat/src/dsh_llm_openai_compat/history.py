"""Make a history that any provider wrote into one that this endpoint takes.

A message's form depends only on it and those before it, so a request's prefix stays the same from step to step.
"""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace

from dsh_llm import Block, Message, TextBlock
from dsh_wire import distinct_call_ids, fit_arguments, fit_call_id, fit_tool_name
from dsh_wire.chat import NO_ANSWER

_ANY = re.compile(r".+", re.DOTALL)
_PORTABLE = re.compile(r"[A-Za-z0-9_-]{1,40}")
_SHORT = re.compile(r"[A-Za-z0-9]{9}")


@dataclass(frozen=True, eq=False)
class History:
    provider: str
    model: str
    short_ids: bool
    plain_names: bool
    object_arguments: bool

    def fit(self, messages: Sequence[Message]) -> list[Message]:
        fitted: list[Message] = []
        sent: dict[str, str] = {}
        find_ids = self._ids
        for message in distinct_call_ids(messages):
            ids = [sent.setdefault(old, new) for old, new in message.derived(find_ids)]  # A result follows its call.
            fitted.append(message.derived(_Mend(tuple(ids), self.plain_names, self.object_arguments)) or message)
        return fitted

    def _ids(self, message: Message) -> list[tuple[str, str]]:
        """The id of each call or result, and its form here. A model gets its own back, as they can hold meaning."""
        pattern = _ANY if (message.provider, message.model) == (self.provider, self.model) else _PORTABLE
        results = [block.tool_call_id for block in message.content if block.type == "tool-result"]
        return [(old, self._fit_id(old, pattern)) for old in results or [call.id for call in message.tool_calls]]

    def _fit_id(self, call_id: str, pattern: re.Pattern[str]) -> str:
        return fit_call_id(call_id, _SHORT, 9) if self.short_ids else fit_call_id(call_id, pattern, 24)


@dataclass(frozen=True, slots=True)
class _Mend:
    """Equal ones share a result in `Message.derived`, so each message is mended once."""

    ids: tuple[str, ...]
    plain_names: bool
    object_arguments: bool

    def __call__(self, message: Message) -> Message | None:
        ids = iter(self.ids)
        content: list[Block] = []
        for block in message.content:
            if block.type == "tool-call":
                name = fit_tool_name(block.name) if self.plain_names else block.name
                arguments = fit_arguments(block.arguments) if self.object_arguments else block.arguments
                block = replace(block, id=next(ids), name=name or "unnamed", arguments=arguments)
            elif block.type == "tool-result":
                block = replace(block, tool_call_id=next(ids))
            content.append(block)
        if all(block.type in ("text", "reasoning") for block in content) and not message.text.strip():
            # Many refuse a blank message, and leaving it out would break the order of roles.
            filler = TextBlock(NO_ANSWER if message.role == "assistant" else "(empty message)")
            thoughts = [block for block in content if block.type == "reasoning"]
            return replace(message, content=(*thoughts, filler), replay_state=None)
        return None if tuple(content) == message.content else replace(message, content=tuple(content))
