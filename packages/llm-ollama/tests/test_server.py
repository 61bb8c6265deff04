"""Finding the server, and what it says of its models."""

import math
import socket
import subprocess
import sys
import time

import pytest
from dsh_llm import LlmError
from dsh_llm_ollama.host import server_url
from dsh_testkit import Response


@pytest.mark.parametrize(
    ("host", "url"),
    [
        ("", "http://127.0.0.1:11434"),
        ("0.0.0.0", "http://127.0.0.1:11434"),
        ("http://0.0.0.0:8080/", "http://127.0.0.1:8080"),
        (":8080", "http://127.0.0.1:8080"),
        ("8080", "http://127.0.0.1:8080"),
        ("box", "http://box:11434"),
        (' "box:8080" ', "http://box:8080"),
        ("box/ollama/", "http://box:11434/ollama"),
        ("http://box", "http://box:80"),
        ("HTTPS://box", "https://box:443"),
        ("http://box:11434/v1", "http://box:11434"),
        ("http://box:11434/api/", "http://box:11434"),
        ("https://me:secret@box/ollama", "https://me:secret@box:443/ollama"),
        ("::", "http://[::1]:11434"),
        ("[::]:8080", "http://[::1]:8080"),
        ("fd00::1", "http://[fd00::1]:11434"),
        ("ollama.com", "https://ollama.com:443"),
    ],
)
def test_ollama_host_is_read_as_people_write_it(host, url):
    assert server_url(host) == url


@pytest.mark.parametrize("host", ["box:port", "box:0", "box:70000", "unix:///run/x", "a b", "[::1", "me:secret@box:x"])
def test_a_bad_host_is_named_but_not_quoted(host):
    with pytest.raises(LlmError, match="OLLAMA_HOST must be") as caught:
        server_url(host)

    assert caught.value.code == "INVALID_ENDPOINT"
    assert host not in str(caught.value)


async def test_the_config_beats_the_environment_and_a_key_is_sent_only_if_set(connect, loopback, send, monkeypatch):
    monkeypatch.setenv("OLLAMA_API_KEY", "a-key")
    llm = await connect(base_url=f"{loopback.url}/proxy", api_key_env="OLLAMA_API_KEY")

    plain, keyed = await send(), await send(through=llm)

    assert "authorization" not in plain.headers
    assert (keyed.path, keyed.headers["authorization"]) == ("/proxy/api/chat", "Bearer a-key")


@pytest.mark.parametrize(
    ("shown", "config", "variable", "window"),
    [
        ({}, {}, "", 32_768),
        ({"limit": 8192}, {}, "", 8192),
        ({"limit": None}, {}, "", 32_768),
        ({}, {}, "65536", 65_536),
        ({"parameters": "num_ctx        777"}, {}, "65536", 777),
        ({"parameters": "num_ctx        777"}, {"context_window": 5000}, "", 5000),
        ({"limit": 8192}, {"context_window": 50_000}, "", 8192),
        ({"remote_host": "https://cloud.invalid"}, {}, "", 131_072),
    ],
)
async def test_the_context_that_is_reported_is_the_one_that_is_set(
    connect, loopback, wire, send, monkeypatch, shown, config, variable, window
):
    monkeypatch.setenv("OLLAMA_CONTEXT_LENGTH", variable)
    loopback.always("/api/show", wire.shown(**shown))
    llm = await connect(**config)

    assert (await llm.resolve_model("ollama", "m")).context_window == window
    assert (await send(through=llm)).json["options"]["num_ctx"] == window


async def test_a_model_is_looked_up_once(loopback, send):
    for _ in range(3):
        await send()

    assert [request.path for request in loopback.requests] == ["/api/show", *["/api/chat"] * 3]


async def test_the_list_has_the_models_that_chat_even_if_one_is_broken(llm, loopback, wire):
    shown = {"embed": wire.shown(can=["embedding"]), "qwen": wire.shown(), "broken": Response(status=500)}
    loopback.always("/api/tags", Response.of_json({"models": [{"name": name} for name in shown]}))
    loopback.always("/api/show", lambda request: shown[request.json["model"]])

    qwen, broken = await llm.list_models("ollama")

    assert (qwen.id, qwen.efforts, qwen.default_effort, qwen.images) == ("qwen", ("off", "on"), "on", True)
    assert broken.id == "broken"
    assert await llm.route("ollama") == ("ollama", "qwen")


async def test_a_missing_model_says_how_to_get_it_and_works_once_pulled(loopback, wire, send):
    loopback.always("/api/show", Response.of_json({"error": "model 'm' not found"}, 404))
    with pytest.raises(LlmError, match="ollama pull m"):
        await send()

    loopback.always("/api/show", wire.shown())

    assert (await send()).path == "/api/chat"


async def test_another_kind_of_server_is_not_taken_for_an_empty_ollama(llm, loopback):
    loopback.reply(Response.of_json({"data": []}))

    with pytest.raises(LlmError, match="not Ollama's"):
        await llm.list_models("ollama")


async def test_a_stopped_server_fails_at_once_and_is_not_retried(connect):
    with socket.socket() as reserved:
        reserved.bind(("127.0.0.1", 0))
        llm = await connect(base_url=f"http://127.0.0.1:{reserved.getsockname()[1]}")

        with pytest.raises(LlmError, match="Connection refused") as caught:
            await llm.list_models("ollama")

    assert caught.value.failure.permanent


async def test_a_silent_server_does_not_hold_a_listing_up(llm, loopback):
    loopback.reply(Response(delay=math.inf))
    started = time.monotonic()

    with pytest.raises(LlmError, match="no answer in 2 s"):
        await llm.list_models("ollama")

    assert time.monotonic() - started < 4


def test_importing_it_does_not_load_the_http_stack():
    code = "import sys, dsh_llm_ollama; print({'httpx', 'aiohttp', 'dsh_llm_ollama.models'} & {*sys.modules})"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
