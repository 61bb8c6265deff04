"""The SDK fails, waits and uses proxies as dsh's own client does."""

import asyncio
import itertools
import math
import socket

import pytest
from dsh_llm import LlmError
from dsh_testkit import LoopbackProvider, Response, chat


@pytest.fixture
def dead_url():
    with socket.socket() as unlistening:
        unlistening.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{unlistening.getsockname()[1]}"


@pytest.fixture
def failure(routes, server):
    async def failure(*replies, **config):
        server.reply(*replies)
        async with routes(mine={"base_url": server.url, "discover": False, **config}) as llm:
            with pytest.raises(LlmError) as caught:
                await llm.generate("mine/any", "Hi")
        return caught.value.failure

    return failure


async def test_a_dead_endpoint_is_named_and_not_retried(failure, dead_url):
    got = await failure(base_url=dead_url)

    assert (got.code, got.permanent) == ("TRANSPORT", True)
    assert got.message.startswith(f"Cannot reach mine at {dead_url}: Connection refused.")


@pytest.mark.parametrize("silent", [Response(delay=math.inf), Response([chat.text("So"), math.inf])])
async def test_silence_is_a_timeout(silent, failure):
    got = await failure(silent, idle_timeout=0.05)

    assert (got.code, got.message) == ("TIMEOUT", "mine sent nothing for 0.05 s (`idle_timeout`).")


def hang_up(request):
    raise ConnectionResetError


@pytest.mark.parametrize("broken", [hang_up, Response([chat.text("So")], drop=True)])
async def test_a_broken_connection_is_no_timeout(broken, failure):
    got = await failure(broken)

    assert (got.code, got.permanent) == ("TRANSPORT", False)


@pytest.mark.parametrize(
    "response",
    [
        Response(itertools.repeat(b"x" * 4096), 429, {"retry-after": "7"}),
        Response([b"{"], 429, {"retry-after": "7"}, drop=True),
    ],
    ids=["endless", "cut"],
)
async def test_an_error_keeps_its_status_whatever_its_body_does(response, failure, server):
    got = await failure(response)

    assert (got.code, got.status, got.retry_after_ms, len(server.requests)) == ("RATE_LIMIT", 429, 7000, 1)


async def test_a_redirect_is_not_followed(failure, server):
    got = await failure(Response([], 307, {"location": f"{server.url}/elsewhere"}), api_key="mine")

    assert (got.status, len(server.requests)) == (307, 1)


@pytest.mark.filterwarnings("ignore:.*(BasicAuth|proxy_auth):DeprecationWarning")  # The SDK's use of aiohttp.
@pytest.mark.parametrize(("login", "header"), [("", None), ("me:pw@", "Basic bWU6cHc=")])
async def test_a_proxy_is_used(login, header, routes, server, monkeypatch):
    with LoopbackProvider() as proxy:
        proxy.reply(chat.reply("Through"))
        monkeypatch.setenv("HTTP_PROXY", proxy.url.replace("//", f"//{login}"))
        async with routes(mine={"base_url": server.url, "discover": False}) as llm:
            assert (await llm.generate("mine/any", "Hi")).text == "Through"

    assert proxy.requests[0].path == f"{server.url}/chat/completions"
    assert proxy.requests[0].headers.get("proxy-authorization") == header


async def test_a_dead_proxy_is_blamed_unless_it_is_bypassed(failure, body, dead_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", dead_url)
    assert "The proxy failed" in (await failure()).message

    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    assert (await body("chat/any"))["model"] == "any"


async def test_an_invalid_proxy_is_named(failure, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", "nonsense://127.0.0.1:1")

    assert (await failure()).code == "INVALID_ENDPOINT"


async def test_connections_are_not_capped(routes, server):
    server.always("/chat/completions", Response(delay=math.inf))
    async with asyncio.timeout(20), routes() as llm, asyncio.TaskGroup() as group:
        tasks = [group.create_task(llm.generate("chat/any", "Hi")) for _ in range(120)]
        while server.answering < len(tasks):
            await asyncio.sleep(0.01)
        assert all(task.cancel() for task in tasks)
