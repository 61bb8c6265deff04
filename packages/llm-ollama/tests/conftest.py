import json
from contextlib import AsyncExitStack

import pytest
from dsh_llm import open_llm
from dsh_testkit import Response


class Wire:
    """Builds Ollama's responses."""

    def lines(self, *lines, ascii=False):
        pieces = [json.dumps(line, ensure_ascii=ascii).encode() + b"\n" for line in lines]
        return Response(pieces, headers={"content-type": "application/x-ndjson"})

    def part(self, **message):
        return {"model": "m", "message": {"role": "assistant", "content": "", **message}, "done": False}

    def answer(self, *messages, ascii=False, **last):
        done = self.part() | {"done": True, "done_reason": "stop", "prompt_eval_count": 12, "eval_count": 3} | last
        return self.lines(*(self.part(**message) for message in messages), done, ascii=ascii)

    def shown(self, *, limit=131_072, architecture="qwen3", can=("completion", "tools", "vision", "thinking"), **more):
        facts = {"general.architecture": architecture, f"{architecture}.context_length": limit}
        return Response.of_json({"capabilities": can, "model_info": facts, **more})


@pytest.fixture
def wire():
    return Wire()


@pytest.fixture(autouse=True)
def _no_context_length(monkeypatch):
    monkeypatch.delenv("OLLAMA_CONTEXT_LENGTH", raising=False)


@pytest.fixture
async def connect(loopback, wire, monkeypatch):
    """`await connect(**config)` gives an `Llm` whose Ollama is the loopback provider, where a model can do anything."""
    monkeypatch.setenv("OLLAMA_HOST", loopback.url.removeprefix("http://"))
    loopback.always("/api/show", wire.shown())
    async with AsyncExitStack() as stack:

        async def open_with(**config):
            patches = [{"id": "llm", "config": {"retry": {"max_retries": 0}}}, {"id": "llm-ollama", "config": config}]
            return await stack.enter_async_context(open_llm(patches))

        yield open_with


@pytest.fixture
async def llm(connect):
    return await connect()


@pytest.fixture
def send(llm, loopback, wire):
    """`await send(prompt, **settings)` gives the chat request that reached the server."""

    async def request(prompt="Hi", *, through=llm, **settings):
        loopback.reply(wire.answer({"content": "Fine."}))
        await through.generate("ollama/m", prompt, **settings)
        return loopback.requests[-1]

    return request
