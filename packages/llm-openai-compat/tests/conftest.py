import json
from contextlib import asynccontextmanager

import pytest
from dsh_llm import open_llm
from dsh_llm_openai_compat.presets import PRESETS
from dsh_testkit import Response, chat


class Wire:
    """Streams of the Responses API."""

    @staticmethod
    def event(name, **fields):
        return f"event: response.{name}\ndata: {json.dumps({'type': f'response.{name}', **fields})}\n\n".encode()

    @staticmethod
    def message(text, **fields):
        content = [{"type": "output_text", "text": text}]
        return {"type": "message", "id": "msg_1", "role": "assistant", "content": content, **fields}

    @staticmethod
    def call(arguments="{}", **fields):
        item = {"type": "function_call", "id": "fc_1", "call_id": "call_1", "name": "add"}
        return {**item, "arguments": arguments, **fields}

    @staticmethod
    def reasoning(**fields):
        return {"type": "reasoning", "id": "rs_1", "summary": [], **fields}

    def reply(self, *items, end="completed", **response):
        done = [self.event("output_item.done", output_index=index, item=item) for index, item in enumerate(items)]
        return Response([*done, self.event(end, response={"status": end, "output": items, **response})])


@pytest.fixture
def wire():
    return Wire()


@pytest.fixture
def server(loopback, monkeypatch):
    """Stands in for every preset, each with a key, so that no test can reach a real address."""
    for name, preset in PRESETS.items():
        monkeypatch.setenv(preset.url_env, f"{loopback.url}/{name}/v1")
        monkeypatch.setenv(preset.key_env, f"key-of-{name}")
        for variable in preset.header_env.values():
            monkeypatch.delenv(variable, raising=False)
    loopback.always("/models", Response.of_json({"data": []}))
    return loopback


@pytest.fixture
def posts(server):
    return lambda: [request for request in server.requests if request.method == "POST"]


@pytest.fixture
def routes(server):
    """Opens the presets, the custom routes `chat` and `responses`, and any others given."""

    @asynccontextmanager
    async def open_routes(**providers):
        custom = {api: {"base_url": f"{server.url}/v1", "api": api} for api in ("chat", "responses")}
        config = {"providers": custom | providers}
        async with open_llm(patches=[{"id": "llm-openai-compat", "config": config}]) as llm:
            llm.retry = llm.retry.model_copy(update={"max_retries": 0})
            yield llm

    return open_routes


@pytest.fixture
def send(server, posts, wire):
    """Makes one request, and returns what the server got."""

    def answer(request):
        return wire.reply(wire.message("Ok")) if "/responses" in request.path else chat.reply("Ok")

    async def send(llm, model, prompt="Hi", **settings):
        server.reply(answer)
        await llm.generate(model, prompt, **settings)
        return posts()[-1]

    return send


@pytest.fixture
def body(routes, send):
    """The JSON of one request. `config` is that of the model's route."""

    async def body(model, prompt="Hi", config=None, **settings):
        async with routes(**({model.partition("/")[0]: config} if config else {})) as llm:
            return (await send(llm, model, prompt, **settings)).json

    return body
