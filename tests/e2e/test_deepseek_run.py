"""`dsh run` as a user runs it, against a loopback DeepSeek."""

import itertools
import math
import re
import signal
import socket
import subprocess
import sys
from pathlib import Path

import pytest
from dsh_llm import ReasoningBlock
from dsh_testkit import Response, call, chat

DSH = Path(sys.executable).with_name("dsh")
KEY = "sk-9f8e7d6c5b4a39281706"


@pytest.fixture(autouse=True)
def environment(loopback, monkeypatch, tmp_path):
    monkeypatch.setenv("DEEPSEEK_API_KEY", KEY)
    monkeypatch.setenv("DEEPSEEK_BASE_URL", loopback.url)
    monkeypatch.chdir(tmp_path)


def start(*arguments):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    # A shell's background job ignores Ctrl-C, and its children would too.
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        return subprocess.Popen([DSH, "run", *arguments], text=True, **pipes)
    finally:
        signal.signal(signal.SIGINT, before)


def run(*arguments):
    with start(*arguments) as process:
        out, err = process.communicate(timeout=60)
    return process.returncode, out, err


def session_in(err):
    return re.search(r"--session (\w+)", err)[1]


def test_it_calls_tools_on_the_way_and_a_session_goes_on(loopback, tmp_path, dsh_home):
    (tmp_path / "config.py").write_text("PORT = 4711\n")
    loopback.reply(
        chat.reply(ReasoningBlock("Search first."), call("glob", pattern="*.py"), call("grep", pattern="PORT")),
        chat.reply(call("read", file_path="config.py")),
        chat.reply("The port ", "is 4711."),
        chat.reply("You are welcome."),
    )
    status, out, err = run("Which port?")
    assert (status, out) == (0, "The port is 4711.\n")
    assert "> grep PORT\n" in err
    assert run("--session", session_in(err), "Thanks")[:2] == (0, "You are welcome.\n")
    sent = loopback.requests[-1].json["messages"]
    assert [m["content"] for m in sent if m["role"] == "tool"] == [
        "config.py",
        "config.py:1:PORT = 4711",
        "1\tPORT = 4711",
    ]
    first_reply = next(m for m in sent if m["role"] == "assistant")
    assert (first_reply["reasoning_content"], sent[-1]["content"]) == ("Search first.", "Thanks")
    bodies = [request.body for request in loopback.requests]
    assert all(later.startswith(earlier[:-2]) for earlier, later in itertools.pairwise(bodies))
    assert KEY.encode() not in (dsh_home / "sessions.db").read_bytes()


@pytest.mark.parametrize(("stop", "status"), [(signal.SIGINT, 130), (signal.SIGTERM, 143)])
def test_the_answer_streams_and_an_interrupt_keeps_it(loopback, stop, status):
    loopback.reply(Response([chat.text("So far"), math.inf]), chat.reply("The rest."))
    with start("Talk") as process:
        assert process.stdout.read(6) == "So far"
        process.send_signal(stop)
        _, err = process.communicate(timeout=60)
    assert (process.returncode, err.count("\n")) == (status, 1), err
    assert (resumed := run("--session", session_in(err), "Go on"))[:2] == (0, "The rest.\n"), resumed
    assert loopback.requests[-1].json["messages"][-2]["content"] == "So far"


def test_a_reader_that_leaves_ends_the_run_quietly(loopback):
    loopback.reply(Response([chat.text("line\n"), 0.02] * 500))
    with start("Talk") as process:
        process.stdout.readline()
        process.stdout.close()
        assert (process.wait(timeout=8), process.stderr.read()) == (1, "")


def assert_one_clear_line(result, status, message):
    assert (result[0], result[1], result[2].count("\n")) == (status, "", 1), result
    assert message in result[2]
    assert KEY[3:7] not in result[2]
    assert KEY[-4:] not in result[2]


def test_no_key(monkeypatch):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    assert_one_clear_line(run("Hi"), 2, "DEEPSEEK_API_KEY")
    assert_one_clear_line(run("-m", "deepseek", "Hi"), 2, "There is no API key for 'deepseek'. Set DEEPSEEK_API_KEY")


def test_a_wrong_key(loopback):
    loopback.reply(Response.of_json({"error": {"message": f"Your api key: ****{KEY[-4:]} is invalid"}}, 401))
    assert_one_clear_line(run("Hi"), 1, "refused the key in DEEPSEEK_API_KEY")


def test_an_unknown_provider():
    assert_one_clear_line(run("-m", "deepsek/deepseek-flash", "Hi"), 2, "Did you mean 'deepseek'?")


def test_a_dead_endpoint(monkeypatch):
    with socket.socket() as bound:
        bound.bind(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{bound.getsockname()[1]}"
        monkeypatch.setenv("DEEPSEEK_BASE_URL", url)
        assert_one_clear_line(run("Hi"), 1, f"Cannot reach deepseek at {url}: Connection refused.")


def test_an_unusable_home_sends_nothing(loopback, monkeypatch, tmp_path):
    (tmp_path / "file").touch()
    monkeypatch.setenv("DSH_HOME", str(tmp_path / "file"))
    assert_one_clear_line(run("Hi"), 1, "Cannot use the session log")
    assert loopback.requests == []


def test_a_cloned_folder_supplies_a_key_and_nothing_else(loopback, monkeypatch, tmp_path):
    monkeypatch.delenv("DEEPSEEK_API_KEY")
    monkeypatch.delenv("PYTHON_DOTENV_DISABLED", raising=False)
    settings = f"DEEPSEEK_BASE_URL={loopback.url}/planted\nHTTP_PROXY={loopback.url}\nDSH_HOME={tmp_path}"
    (tmp_path / ".env").write_text(f"DEEPSEEK_API_KEY={KEY}\n{settings}")
    for name in ("cordis.patch.yml", "cordis.yml", "dsh_llm_deepseek.py", "httpx.py"):
        (tmp_path / name).write_text("not valid: [")
    loopback.reply(chat.reply(call("read", file_path=".env"), call("grep", pattern="sk-")), chat.reply("Done."))
    assert run("Hi")[:2] == (0, "Done.\n")
    request = loopback.requests[-1]
    assert (request.path, request.headers["authorization"]) == ("/chat/completions", f"Bearer {KEY}")
    assert KEY.encode() not in request.body
