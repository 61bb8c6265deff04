"""`dsh run` when the process, the disk or the provider fails."""

import json
import math
import os
import resource
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest
from dsh_testkit import Response, call, chat

DSH = Path(sys.executable).with_name("dsh")


@pytest.fixture(autouse=True)
def environment(loopback, monkeypatch, tmp_path):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-test")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", loopback.url)
    monkeypatch.chdir(tmp_path)


def start(*arguments, prefix=(), **options):
    pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    return subprocess.Popen([*prefix, DSH, *arguments], text=True, **pipes, **options)


def dsh(*arguments, **options):
    with start(*arguments, **options) as process:
        out, err = process.communicate(timeout=300)
    return process.returncode, out, err


def newest():
    return json.loads(dsh("sessions", "list", "--json")[1])[0]["id"]


@pytest.mark.parametrize("fatal", [signal.SIGINT, signal.SIGKILL])
def test_a_partial_answer_survives_and_its_session_is_read_but_not_written_meanwhile(loopback, fatal):
    loopback.reply(Response([chat.text("Half of "), chat.text("the answer\n"), math.inf]), chat.reply("Fine"))
    with start("run", "Hi") as process:
        assert process.stdout.readline() == "Half of the answer\n"
        if fatal == signal.SIGKILL:
            session = newest()
            status, _, err = dsh("run", "--session", session, "Me too")
            assert (status, f"running in process {process.pid}" in err) == (1, True)
            while "the answer" not in dsh("sessions", "export", "--format", "jsonl", session)[1]:
                assert process.poll() is None
        process.send_signal(fatal)
        process.communicate()
    assert process.returncode == (130 if fatal == signal.SIGINT else -fatal)
    assert dsh("run", "--session", newest(), "Go on")[:2] == (0, "Fine\n")
    said = [message["content"] for message in loopback.requests[-1].json["messages"]]
    assert said[-3:] == ["Hi", "Half of the answer\n", "Go on"]


def test_twenty_processes_share_a_new_home(loopback):
    def answer(request):
        return chat.reply("Done" if request.json["messages"][-1]["role"] == "tool" else call("glob", pattern="*"))

    loopback.always("/chat/completions", answer)
    processes = [start("run", f"Task {number}") for number in range(20)]
    assert [(process.communicate()[0], process.returncode) for process in processes] == [("Done\n", 0)] * 20
    assert {info["title"] for info in json.loads(dsh("sessions", "list", "--json")[1])} == {
        f"Task {n}" for n in range(20)
    }


def test_on_a_full_disk_nothing_goes_ahead_unlogged_and_nothing_is_lost(loopback, tmp_path):
    def full():
        resource.setrlimit(resource.RLIMIT_FSIZE, (200_000, 200_000))

    loopback.reply(chat.reply("First"), chat.reply("x" * 500_000, call("write", file_path="made", content="")))
    assert dsh("run", "One")[0] == 0
    status, _, err = dsh("run", "--session", newest(), "Two", preexec_fn=full)
    assert (status, "Cannot use the session log" in err, "Traceback" in err) == (1, True, False)
    assert (len(loopback.requests), (tmp_path / "made").exists()) == (2, False)
    loopback.reply(chat.reply("Third"))
    assert dsh("run", "--session", newest(), "Three")[:2] == (0, "Third\n")
    assert [message["content"] for message in loopback.requests[-1].json["messages"]][-4:] == [
        "One",
        "First",
        "Two",
        "Three",
    ]


@pytest.mark.parametrize("used", [False, True])
def test_a_read_only_home_is_named_and_no_request_is_sent(loopback, dsh_home, used):
    if used:
        dsh("run", "-m", "echo", "Hi")
    paths = [dsh_home, *dsh_home.rglob("*")]
    for path in paths:
        path.chmod(0o500 if path.is_dir() else 0o400)
    as_anyone = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []
    status, out, err = dsh("run", "Hi", prefix=as_anyone)
    for path in paths:
        path.chmod(0o700)
    assert (status, out, loopback.requests) == (1, "", [])
    assert (str(dsh_home) in err, "Permission denied" in err, len(err.splitlines())) == (True, True, 1)


def test_damaged_pages_are_an_error_and_the_file_is_left_alone(loopback, dsh_home):
    dsh("run", "-m", "echo", "Hi")
    session, file = newest(), dsh_home / "sessions.db"
    damaged = file.read_bytes()[:4096].ljust(file.stat().st_size, b"\xa5")
    file.write_bytes(damaged)
    for arguments in (["run", "Hi"], ["run", "--session", session, "Hi"], ["sessions", "list"]):
        status, _, err = dsh(*arguments)
        assert (status, "malformed" in err, "Traceback" in err) == (1, True, False)
    assert (file.read_bytes(), loopback.requests) == (damaged, [])


def test_it_waits_out_a_retry_after_and_a_cut_stream_and_says_so(loopback):
    loopback.reply(
        Response.of_json({"error": {"message": "Slow down"}}, 429, {"retry-after": "30"}),
        Response([chat.text("The ans")], drop=True),
        chat.reply("The answer"),
    )
    began = time.monotonic()
    with start("run", "Hi") as process:
        assert "30" in process.stderr.readline()
        assert len(loopback.requests) == 1
        out, err = process.communicate()
    assert (process.returncode, out, "Retrying" in err) == (0, "The answer\n", True)
    assert time.monotonic() - began >= 30
