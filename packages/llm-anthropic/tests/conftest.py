import json
from contextlib import AsyncExitStack

import pytest
from dsh_llm import LlmError, open_llm
from dsh_testkit import Response


class Wire:
    """Builds the API's events and responses."""

    START = {"type": "message_start", "message": {"content": [], "usage": {"input_tokens": 12, "output_tokens": 1}}}

    def block(self, index, start, *deltas):
        return [
            {"type": "content_block_start", "index": index, "content_block": start},
            *({"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas),
            {"type": "content_block_stop", "index": index},
        ]

    def text(self, index, *parts):
        return self.block(index, {"type": "text", "text": ""}, *({"type": "text_delta", "text": p} for p in parts))

    def thinking(self, index, text, signature):
        deltas = [{"type": "thinking_delta", "thinking": text}, {"type": "signature_delta", "signature": signature}]
        return self.block(index, {"type": "thinking", "thinking": "", "signature": ""}, *deltas)

    def call(self, index, call_id, name, *parts):
        start = {"type": "tool_use", "id": call_id, "name": name, "input": {}}
        return self.block(index, start, *({"type": "input_json_delta", "partial_json": part} for part in parts))

    def events(self, *events, ascii=False):
        return Response([f"event: {e['type']}\ndata: {json.dumps(e, ensure_ascii=ascii)}\n\n".encode() for e in events])

    def answer(self, *events, reason="end_turn", ascii=False, **delta):
        end = {"type": "message_delta", "delta": {"stop_reason": reason, **delta}, "usage": {"output_tokens": 3}}
        return self.events(self.START, *events, end, {"type": "message_stop"}, ascii=ascii)


@pytest.fixture
def wire():
    return Wire()


@pytest.fixture
async def connect(loopback, monkeypatch):
    """`await connect(**config)` gives an `Llm` whose `anthropic` route is the loopback provider."""
    monkeypatch.setenv("ANTHROPIC_BASE_URL", loopback.url)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "sk-ant-the-real-key")
    async with AsyncExitStack() as stack:

        async def open_with(**config):
            patches = [
                {"id": "llm-anthropic", "config": config},
                {"id": "llm", "config": {"retry": {"max_retries": 0}}},
            ]
            return await stack.enter_async_context(open_llm(patches))

        yield open_with


@pytest.fixture
async def llm(connect):
    return await connect()


@pytest.fixture
def send(llm, loopback, wire):
    """`await send(prompt, model, **settings)` gives the request that reached the provider."""

    async def request(prompt="Hi", model="anthropic", *, through=llm, **settings):
        loopback.reply(wire.answer(*wire.text(0, "Fine.")))
        await through.generate(model, prompt, **settings)
        return loopback.requests[-1]

    return request


@pytest.fixture
def refusal(llm, loopback):
    """`await refusal(prompt, model, **settings)` gives the message of a request that must not be sent."""

    async def message(prompt="Hi", model="anthropic", *, through=llm, **settings):
        before = len(loopback.requests)
        with pytest.raises(LlmError) as caught:
            await through.generate(model, prompt, **settings)
        assert (caught.value.code, len(loopback.requests)) == ("UNSUPPORTED", before)
        return str(caught.value)

    return message
