"""Chat Completions responses for a `LoopbackProvider`."""

import json
import re
from collections.abc import Mapping

from dsh_llm import ReasoningBlock, ToolCallBlock

from .conformance import Conformance
from .loopback import Response

__all__ = ["DONE", "ChatConformance", "event", "reply", "text"]

DONE = b"data: [DONE]\n\n"
"""The last event of a stream."""


def event(delta: Mapping[str, object], finish: str | None = None, **fields: object) -> bytes:
    """One SSE event."""
    choice = {"index": 0, "delta": delta, "finish_reason": finish}
    body = {"id": "chatcmpl-test", "object": "chat.completion.chunk", "choices": [choice], **fields}
    return f"data: {json.dumps(body)}\n\n".encode()


def text(content: str) -> bytes:
    """One SSE event with a piece of the answer's text."""
    return event({"content": content})


def reply(
    *parts: str | ReasoningBlock | ToolCallBlock, finish: str | None = None, usage: Mapping[str, object] | None = None
) -> Response:
    """A whole answer, with one event for each part."""
    events, calls = [event({"role": "assistant", "content": ""})], 0
    for part in parts:
        if isinstance(part, str):
            events.append(text(part))
        elif isinstance(part, ReasoningBlock):
            events.append(event({"reasoning_content": part.text}))
        else:
            function = {"name": part.name, "arguments": part.arguments}
            events.append(
                event({"tool_calls": [{"index": calls, "id": part.id, "type": "function", "function": function}]})
            )
            calls += 1
    usage = usage or {"prompt_tokens": 10, "completion_tokens": len(parts), "total_tokens": 10 + len(parts)}
    return Response([*events, event({}, finish or ("tool_calls" if calls else "stop"), usage=usage), DONE])


class ChatConformance(Conformance):
    """`Conformance` with the sample responses of Chat Completions."""

    def text_response(self, first: str, second: str) -> Response:
        return reply(first, second)

    def tool_response(self, call: ToolCallBlock) -> Response:
        start, *rest = re.split("(?<=:)", call.arguments)
        first = {"index": 0, "id": call.id, "type": "function", "function": {"name": call.name, "arguments": start}}
        fragments = [first, *({"index": 0, "function": {"arguments": more}} for more in rest)]
        return Response([*(event({"tool_calls": [one]}) for one in fragments), event({}, "tool_calls"), DONE])

    def error_response(self, text: str) -> Response:
        failure = b'data: {"error": {"message": "The server is overloaded.", "type": "server_error"}}\n\n'
        return Response([event({"content": text}), failure, DONE])
