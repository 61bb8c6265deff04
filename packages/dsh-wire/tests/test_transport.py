import asyncio
import gzip
import itertools
import math
import socket
import time

import anyio
import pytest
from dsh_llm import GenerateOptions, LlmError, Message
from dsh_testkit import LoopbackProvider, Response, chat

KEY = "sk-0a1b2c3d4e5f6g7h8i9j"


async def failure_of(llm):
    with pytest.raises(LlmError) as caught:
        await llm.generate("plain/m", "Hi")
    return caught.value.failure


@pytest.fixture
def dead_url():
    with socket.socket() as bound:  # Bound but not listening: ours, and refusing.
        bound.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{bound.getsockname()[1]}"


async def test_one_connection_serves_many_requests(connect, loopback):
    llm = connect()
    loopback.always("/chat/completions", Response([*chat.reply("Hi").pieces, 0.01]))
    assert [(await llm.generate("plain/m", "Hi")).text for _ in range(3)] == ["Hi"] * 3
    assert loopback.connections == 1


async def test_concurrent_streams_do_not_queue_for_a_connection(connect, loopback):
    llm = connect()
    loopback.always("/chat/completions", Response([chat.text("a"), math.inf]))
    streams = [
        llm.stream(GenerateOptions(provider="plain", model="m", messages=[Message.user("Hi")])) for _ in range(120)
    ]
    with anyio.fail_after(20):
        firsts = await asyncio.gather(*map(anext, streams))
    assert {chunk.type for chunk in firsts} == {"block-start"}
    for stream in streams:
        await stream.aclose()


@pytest.mark.parametrize("response", [Response(delay=math.inf), Response([chat.text("a"), math.inf])])
async def test_silence_is_a_timeout(connect, loopback, response):
    loopback.reply(response)
    assert (await failure_of(connect(idle_timeout=0.1))).code == "TIMEOUT"


async def test_keep_alives_and_a_slow_consumer_are_not_silence(connect, loopback):
    loopback.reply(Response([*[b": alive\n\n", 0.1] * 8, chat.text("a"), 0.1, *chat.reply("b").pieces]))
    chunks = []
    async for chunk in connect(idle_timeout=0.5).stream(
        GenerateOptions(provider="plain", model="m", messages=[Message.user("Hi")])
    ):
        chunks.append(chunk)
        await anyio.sleep(0.8 if len(chunks) == 1 else 0)
    assert chunks[-1].reason.kind == "stop"


async def test_time_for_which_the_event_loop_was_blocked_is_not_silence(connect, loopback):
    loopback.reply(Response([chat.text("a"), 0.3, *chat.reply("b").pieces]))
    options = GenerateOptions(provider="plain", model="m", messages=[Message.user("Hi")])
    async for chunk in connect(idle_timeout=0.8).stream(options):
        if chunk.type == "block-start":
            asyncio.get_running_loop().call_soon(time.sleep, 1)
    assert chunk.reason.kind == "stop"


async def test_a_server_that_stays_open_after_done_does_not_hold_the_answer(connect, loopback):
    loopback.reply(Response([*chat.reply("Hi").pieces, math.inf]))
    with anyio.fail_after(4):
        assert (await connect().generate("plain/m", "Hi")).text == "Hi"


@pytest.mark.parametrize(
    ("response", "code"),
    [
        (Response([chat.text("a")], drop=True), "TRANSPORT"),
        (Response([chat.text("a")]), "STREAM_CLOSED"),
        (Response([chat.text("a"), chat.text("b")[:30]]), "STREAM_CLOSED"),
        (Response([]), "STREAM_CLOSED"),
        (Response([b"Service is starting"]), "MALFORMED_RESPONSE"),
        (Response([b"not gzip"], headers={"content-encoding": "gzip"}), "TRANSPORT"),
        (Response([b"half"], status=503, drop=True), "SERVER"),
    ],
)
async def test_an_answer_that_is_not_whole_is_an_error(connect, loopback, response, code):
    loopback.reply(response)
    assert (await failure_of(connect())).code == code


async def test_a_dropped_connection_is_put_in_plain_words(connect, loopback):
    loopback.reply(Response([chat.text("a")], drop=True))
    assert str(await failure_of(connect())).startswith("The connection to plain broke: the answer was cut off.")


@pytest.mark.parametrize(
    "response",
    [
        Response([chat.event({"content": "Hi"}, "stop")], drop=True),
        Response([chat.event({"content": "Hi"}, "stop").rstrip()]),
        Response([chat.event({"content": "Hi"}, "stop"), b"data: [DO"]),
        Response(chat.reply("Hi").pieces, headers={"content-type": "application/json"}),
        Response([piece.replace(b"\n", b"\r") for piece in chat.reply("Hi").pieces]),
        Response([b"\n\n", b"\n", *chat.reply("Hi").pieces], headers={}),
        Response([gzip.compress(b"".join(chat.reply("Hi").pieces))], headers={"content-encoding": "gzip"}),
    ],
)
async def test_a_whole_answer_survives_sloppy_framing(connect, loopback, response):
    loopback.reply(response)
    assert (await connect().generate("plain/m", "Hi")).text == "Hi"


@pytest.mark.parametrize(
    ("start", "piece"),
    [(b"data: ", b"x" * 65536), (b"", b"data: %b\n" % (b"x" * 65536)), (b"{", b" " * 65536)],
    ids=["line", "event", "document"],
)
async def test_an_endless_line_or_event_is_refused(connect, loopback, start, piece):
    loopback.reply(Response(itertools.chain([start], itertools.repeat(piece, 2000))))
    failure = await failure_of(connect())
    assert (failure.code, failure.message) == ("MALFORMED_RESPONSE", "plain: One event is over the limit of 32 MiB.")


async def test_an_address_that_never_answered_is_not_worth_a_retry(connect, dead_url):
    failure = await failure_of(connect(dead_url.replace("//", "//me:hunter2@") + "/v1?key=hunter3"))
    assert (failure.code, failure.permanent) == ("TRANSPORT", True)
    assert failure.message.startswith(f"Cannot reach plain at {dead_url}/v1: Connection refused.")


async def test_a_server_that_went_away_is_worth_a_retry(connect):
    with LoopbackProvider() as server:
        server.reply(chat.reply("Hi"))
        llm = connect(server.url)
        await llm.generate("plain/m", "Hi")
    await anyio.sleep(0.05)
    failure = await failure_of(llm)
    assert (failure.code, failure.permanent) == ("TRANSPORT", False)


async def test_a_password_in_the_url_is_basic_authentication(connect, loopback):
    loopback.reply(chat.reply("Hi"))
    await connect(loopback.url.replace("//", "//me:pw@") + "/v1/?version=2").generate("plain/m", "Hi")
    (request,) = loopback.requests
    assert (request.path, request.headers["authorization"]) == ("/v1/chat/completions?version=2", "Basic bWU6cHc=")


async def test_a_redirect_is_reported_and_not_followed(connect, loopback):
    loopback.reply(Response(status=307, headers={"location": f"{loopback.url}/elsewhere"}))
    assert "/elsewhere" in (await failure_of(connect())).message
    assert len(loopback.requests) == 1


@pytest.mark.parametrize("status", [400, 401, 403, 500])
@pytest.mark.parametrize(
    "quoted", [KEY, f"****{KEY[-4:]}", f"{KEY[:5]}***{KEY[-4:]}", f"Bearer%20{KEY[:12]}", f"sk-...{KEY[-4:]}"]
)
async def test_no_part_of_a_key_comes_back_in_an_error(connect, loopback, status, quoted):
    loopback.reply(Response.of_json({"error": {"message": f"Bad key: {quoted}."}}, status))
    message = (await failure_of(connect(key=KEY))).message
    assert not any(KEY[i : i + 4] in message for i in range(len(KEY) - 3))


async def test_an_error_is_one_short_line_with_its_details(connect, loopback):
    loopback.reply(Response.of_json({"error": "Slow\ndown " * 5000}, 429, {"retry-after": "30", "x-request-id": "r1"}))
    failure = await failure_of(connect())
    assert (failure.code, failure.status, failure.retry_after_ms, failure.request_id) == (
        "RATE_LIMIT",
        429,
        30_000,
        "r1",
    )
    assert failure.message.startswith("plain answered HTTP 429: Slow down Slow")
    assert len(failure.message) < 700


async def test_a_proxy_is_used_with_its_password(connect, loopback, dead_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", loopback.url.replace("//", "//me:pw@"))
    loopback.reply(chat.reply("Hi"))
    assert (await connect(dead_url).generate("plain/m", "Hi")).text == "Hi"
    assert loopback.requests[0].path == f"{dead_url}/chat/completions"
    assert loopback.requests[0].headers["proxy-authorization"] == "Basic bWU6cHc="


async def test_https_is_tunnelled_through_the_proxy(connect, loopback, dead_url, monkeypatch):
    monkeypatch.setenv("HTTPS_PROXY", loopback.url.replace("//", "//me:hunter2@"))
    loopback.reply(Response(status=407))
    failure = await failure_of(connect(dead_url.replace("http", "https")))
    assert (loopback.requests[0].method, loopback.requests[0].path) == ("CONNECT", dead_url.removeprefix("http://"))
    assert "The proxy failed" in failure.message
    assert "hunter2" not in failure.message


async def test_no_proxy_goes_direct(connect, loopback, dead_url, monkeypatch):
    monkeypatch.setenv("HTTP_PROXY", dead_url)
    monkeypatch.setenv("NO_PROXY", "example.test, 127.0.0.1")
    loopback.reply(chat.reply("Hi"))
    assert (await connect().generate("plain/m", "Hi")).text == "Hi"
