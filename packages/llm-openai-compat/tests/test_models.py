"""Models and their sizes come from the server, without holding requests up."""

import asyncio
import math
import os
import subprocess
import sys
import time

import pytest
from dsh_llm import LlmError, open_llm
from dsh_llm_openai_compat import catalog
from dsh_llm_openai_compat.presets import PRESETS
from dsh_testkit import Response


@pytest.mark.parametrize(
    ("entry", "expected"),
    [
        ({"max_model_len": 4096}, (4096, None, True)),
        ({"context_window": 4096, "max_completion_tokens": 512}, (4096, 512, True)),
        ({"max_context_length": 4096, "capabilities": {"vision": False}}, (4096, None, False)),
        ({"max_context_length": 99999, "loaded_context_length": 4096, "type": "llm"}, (4096, None, False)),
        ({"meta": {"n_ctx_train": 99999, "n_ctx": 4096}}, (4096, None, True)),
        (
            {
                "context_length": 4096,
                "top_provider": {"max_completion_tokens": 9},
                "architecture": {"input_modalities": ["text"]},
            },
            (4096, 9, False),
        ),
        ({"context_length": 0, "context_window": "big", "meta": [], "max_model_len": True}, (None, None, True)),
    ],
)
async def test_sizes_and_inputs_are_read_from_each_kind_of_list(entry, expected, routes, server):
    server.always("/models", Response.of_json({"data": [{"id": "text-embedding-3"}, 7, {"id": "m", **entry}]}))
    async with routes() as llm:
        (info,) = await llm.list_models("chat")
        assert await llm.route("chat") == ("chat", "m")

    assert (info.context_window, info.max_output_tokens, info.images) == expected


async def test_the_server_beats_the_table_and_config_beats_both(routes, server):
    names = ["grok-4.5", "grok-4.6"]
    server.always("/models", Response.of_json({"data": [{"id": name, "context_length": 111} for name in names]}))
    async with routes(xai={"models": {"*4.6": {"context_window": 222}}}) as llm:
        await llm.list_models("xai")
        sizes = [(await llm.resolve_model("xai", name)).context_window for name in [*names, "grok-4.7"]]

    assert sizes == [111, 222, 500_000]


async def test_many_requests_share_one_question(routes, server, monkeypatch):
    monkeypatch.setattr(catalog, "FIRST_WAIT", 30)
    server.always("/models", Response.of_json({"data": [{"id": "m", "max_model_len": 4096}]}))
    async with routes() as llm:
        infos = await asyncio.gather(*(llm.resolve_model("chat", "m") for _ in range(20)))
        await llm.resolve_model("chat", "unlisted")

    assert ({info.context_window for info in infos}, len(server.requests)) == ({4096}, 1)


@pytest.mark.parametrize(
    "listing", [Response(delay=math.inf), Response.of_json({}, 404), Response.of_json({}, 500), Response([b"<html>"])]
)
async def test_a_slow_or_broken_list_holds_up_no_request(listing, routes, send, server):
    server.always("/models", listing)
    async with asyncio.timeout(10), routes() as llm:
        await send(llm, "chat/any")
        start = time.monotonic()
        for _ in range(20):
            await llm.resolve_model("chat", "any")
        assert time.monotonic() - start < catalog.FIRST_WAIT

    assert [request.method for request in server.requests].count("GET") == 1


async def test_a_late_list_counts_from_when_it_arrives(routes, server, monkeypatch):
    monkeypatch.setattr(catalog, "FIRST_WAIT", 0)
    server.always("/models", Response.of_json({"data": [{"id": "m", "max_model_len": 4096}]}))
    async with asyncio.timeout(10), routes() as llm:
        assert (await llm.resolve_model("chat", "m")).context_window is None
        while (await llm.resolve_model("chat", "m")).context_window != 4096:
            await asyncio.sleep(0.01)


async def test_a_server_with_no_list_offers_the_configured_models(routes, server):
    server.always("/models", Response.of_json({}, 404))
    async with routes(mine={"base_url": server.url, "models": {"big": {}, "b*": {}}}) as llm:
        assert [info.id for info in await llm.list_models("mine")] == ["big"]
        assert [info.id for info in await llm.list_models("glm")] == ["glm-5.4"]


async def test_a_refused_key_shows_in_the_list(routes, server):
    server.always("/models", Response.of_json({}, 401))
    async with routes() as llm:
        with pytest.raises(LlmError, match="refused the key in GROQ_API_KEY"):
            await llm.list_models("groq")


async def test_a_check_proves_the_key_even_where_the_list_is_of_no_use(routes, server):
    server.always("/models", Response.of_json({}, 401))
    async with routes() as llm:
        assert await llm.list_models("azure") == []
        with pytest.raises(LlmError, match="refused the key in AZURE_OPENAI_API_KEY"):
            await llm.check("azure")


async def test_openrouters_key_is_not_proved_by_its_public_list(routes, server):
    server.always("/openrouter/v1/key", Response.of_json({}, 401))
    async with routes() as llm:
        with pytest.raises(LlmError, match="refused the key in OPENROUTER_API_KEY"):
            await llm.check("openrouter")


@pytest.mark.parametrize("discover", [True, False])
async def test_a_server_with_no_list_is_checked_with_an_empty_request(routes, server, posts, discover):
    server.always("/models", Response.of_json({}, 404))
    server.reply(*(Response.of_json({"error": "No."}, status) for status in (400, 401, 404)))
    async with routes(own={"base_url": server.url, "api_key": "test-key", "discover": discover}) as llm:
        await llm.check("own")
        for problem in ("refused the key", "HTTP 404"):
            with pytest.raises(LlmError, match=problem):
                await llm.check("own")

    assert [(request.path, request.json) for request in posts()] == [("/chat/completions", {})] * 3


async def test_lm_studio_is_asked_for_its_fuller_list(routes, server):
    async with routes() as llm:
        await llm.list_models("lmstudio")

    assert server.requests[0].path == "/lmstudio/api/v0/models"


async def test_presets_can_be_left_out(server):
    config = {"presets": ["groq"], "providers": {"kimi": {}}}
    async with open_llm(patches=[{"id": "llm-openai-compat", "config": config}]) as llm:
        assert {info.id for info in llm.list_providers()} & set(PRESETS) == {"groq", "kimi"}


LISTING = """
import asyncio, sys
from dsh_llm import LlmError, open_llm

async def main():
    async with open_llm() as llm:
        try:
            await llm.list_models("openai")
        except LlmError as error:
            print(error.code, {"openai", "httpx", "aiohttp"} & set(sys.modules))
        print(await llm.list_models("vllm"), "openai" in sys.modules)

asyncio.run(main())
"""


def test_listing_never_imports_the_sdk(server):
    env = {**os.environ, "OPENAI_API_KEY": ""}
    done = subprocess.run([sys.executable, "-c", LISTING], env=env, capture_output=True, text=True)

    assert done.stdout.splitlines() == ["MISSING_CREDENTIAL set()", "[] False"], done.stderr
