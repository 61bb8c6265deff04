"""What application authors use: the scripted adapter, the loopback provider and the fixtures."""

import json
import math
import os
import subprocess
import sys
import time
from contextlib import ExitStack, closing
from http.client import HTTPConnection, IncompleteRead

import pytest
from cordis.loader import boot
from dsh_llm import Finish, LlmError, ReasoningBlock, TextDelta, Usage, open_llm
from dsh_testkit import Response, ScriptedAdapter, call, chat


@pytest.fixture
async def llm(dsh_home):
    async with open_llm() as llm:
        yield llm


@pytest.fixture
def http(loopback):
    with closing(HTTPConnection(loopback.url.removeprefix("http://"), timeout=5)) as connection:
        yield connection


def ask(http, path="/", body=None):
    http.request("POST" if body else "GET", path, body, {"X-Test": "yes"})
    return http.getresponse()


async def test_a_script_is_played_in_order_and_requests_are_kept(llm):
    add = call("add", name="x", a=1)
    model = ScriptedAdapter("One", [ReasoningBlock("Hm"), "Two", add, Usage(3, 4)])
    llm.register_adapter(["test"], model)

    first, second = await llm.generate("test", "A"), await llm.generate("test/any", "B", temperature=1)

    assert (first.text, first.finish) == ("One", "stop")
    assert (second.message.reasoning, second.text, second.usage) == ("Hm", "Two", Usage(3, 4))
    assert (second.tool_calls, json.loads(add.arguments)) == ([add], {"name": "x", "a": 1})
    assert [(r.messages[0].text, r.temperature) for r in model.requests] == [("A", None), ("B", 1)]


async def test_a_script_can_compute_a_reply_fail_and_run_out(llm):
    async def shout(options):
        yield TextDelta(0, options.messages[0].text.upper())
        yield Finish()

    model = ScriptedAdapter(shout)
    model.add(LlmError("No.", "QUOTA"))
    llm.register_adapter(["test"], model)

    assert (await llm.generate("test", "hi")).text == "HI"
    for code in ("QUOTA", "SCRIPT_ENDED"):
        with pytest.raises(LlmError) as caught:
            await llm.generate("test", "hi")
        assert caught.value.code == code


def test_replies_come_in_order_on_one_connection_and_then_404(loopback, http):
    loopback.reply(Response([b"a", 0.001, b"b"]), lambda request: Response.of_json(request.json, 201))

    assert ask(http).read() == b"ab"
    assert ask(http, "/echo", b"[1]").read() == b"[1]"
    with ask(http, "/more") as missing:
        assert (missing.status, b"no reply for GET /more" in missing.read()) == (404, True)
    request = loopback.requests[1]
    assert (request.method, request.path, request.headers["x-test"]) == ("POST", "/echo", "yes")
    assert (loopback.connections, loopback.open_connections) == (1, 1)


def test_a_side_request_leaves_the_queue_alone(loopback, http):
    loopback.reply(Response([b"answer"]))
    loopback.always("/models", Response([b"list"]))

    assert [ask(http, path).read() for path in ("/v1/models?page=1", "/models", "/chat")] == [
        b"list",
        b"list",
        b"answer",
    ]


def test_a_dropped_response_breaks_the_connection(loopback, http):
    loopback.reply(Response([b"half"], drop=True))

    with pytest.raises(IncompleteRead):
        ask(http).read()


def test_silence_lasts_until_the_client_leaves(loopback, http):
    loopback.reply(Response([b"a", math.inf]))
    with ask(http) as response:
        assert (response.read(1), loopback.answering) == (b"a", 1)

    http.close()

    deadline = time.monotonic() + 5
    while loopback.open_connections and time.monotonic() < deadline:
        time.sleep(0.005)
    assert (loopback.answering, loopback.open_connections) == (0, 0)


def test_silence_works_with_over_a_thousand_files_open(loopback, http):
    loopback.reply(Response([b"a", 0.001, b"b"]))
    with ExitStack() as files:
        try:
            for _ in range(1100):
                files.enter_context(open(os.devnull))
        except OSError:
            pytest.skip("The limit on open files is too low.")

        assert ask(http).read() == b"ab"


def test_a_chat_reply_has_an_event_for_each_part():
    add = call("add")
    *events, done = chat.reply(ReasoningBlock("Hm"), "Hi", add).pieces

    _, thought, said, called, end = [json.loads(event.removeprefix(b"data: "))["choices"][0] for event in events]
    assert (thought["delta"], said["delta"]) == ({"reasoning_content": "Hm"}, {"content": "Hi"})
    assert called["delta"]["tool_calls"][0]["id"] == add.id
    assert (end["finish_reason"], done) == ("tool_calls", chat.DONE)


async def test_the_home_fixture_hides_the_keys_in_the_projects_env_file(dsh_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / ".env").write_text("ACME_API_KEY=real")

    async with boot("llm") as ctx:
        assert ctx.credentials.find("ACME_API_KEY") is None
        monkeypatch.delenv("PYTHON_DOTENV_DISABLED")
        assert ctx.credentials.find("ACME_API_KEY").value == "real"


def test_the_home_fixture_hides_the_developers_settings(tmp_path):
    hidden = ["ACME_API_KEY", "ACME_BASE_URL", "https_proxy", "DSH_DEBUG"]
    (tmp_path / "test_inner.py").write_text(
        "import os\n"
        "def test_with(dsh_home):\n"
        f"    assert not os.environ.keys() & {hidden} and os.environ['DSH_HOME'] == str(dsh_home)\n"
        "    assert os.environ['OLLAMA_HOST'].startswith('http://127.0.0.1:')\n"
        "def test_without():\n"
        f"    assert os.environ.keys() >= set({hidden})\n"
    )

    env = {**os.environ, **dict.fromkeys(hidden, "x"), "OLLAMA_HOST": "x"}
    done = subprocess.run([sys.executable, "-m", "pytest"], cwd=tmp_path, env=env, capture_output=True, text=True)

    assert "2 passed" in done.stdout, done.stdout
