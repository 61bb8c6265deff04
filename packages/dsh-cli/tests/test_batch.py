import json
import os
import signal
import socket
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import pytest

DSH = str(Path(sys.executable).with_name("dsh"))
MODEL = """
import os

import anyio
from dsh_llm import Finish, LlmAdapter, LlmError, TextDelta, Usage, UsageChunk

inject = ["llm"]


class Model(LlmAdapter):
    async def stream(self, options):
        prompt = options.messages[-1].text
        with open("asked", "a") as file:
            print(prompt, file=file)
        if prompt == "bad":
            raise LlmError("Refused \\x1b[2J.", "CONTENT_FILTER")
        yield TextDelta(0, "Re: ")
        while prompt.startswith("slow") and not os.path.exists("go"):
            await anyio.sleep(0.01)
        yield TextDelta(0, prompt)
        yield UsageChunk(Usage(1000, 500))
        yield Finish()


def apply(ctx):
    ctx.llm.register_adapter(["test"], Model())
"""
PATCH = "- insert: [{name: ./model.py}]\n- {id: prices, config: {models: {test: {input: 10, output: 20}}}}"


@pytest.fixture
def tasks(dsh, tmp_path):
    """Write these prompts as a file; gives the arguments that run it."""
    (tmp_path / "model.py").write_text(MODEL)
    (tmp_path / "model.yml").write_text(PATCH)

    def tasks(*prompts):
        (tmp_path / "t.jsonl").write_text("".join(f"{json.dumps({'prompt': prompt})}\n" for prompt in prompts))
        return ["batch", "t.jsonl", "-m", "test/m", "--patch", "model.yml", "--concurrency", "3"]

    return tasks


def lines(path):
    return path.read_text().splitlines() if path.exists() else []


def test_a_failed_task_sets_the_status_and_the_summary_says_why(dsh, tasks, tmp_path):
    status, out, err = dsh(*tasks("a", "bad", "c"))
    assert (status, out, len(lines(tmp_path / "t.results.jsonl"))) == (1, "", 3)
    assert "Tasks    2 completed, 1 failed in " in err
    assert "Tokens   2,000 in, 1,000 out\nCost     $0.0400\n" in err
    assert "Failed   1 with CONTENT_FILTER, such as task 2: Refused \\x1b[2J.\n" in err
    assert "--retry-failed" in err


def test_bad_lines_are_a_usage_error(dsh, tasks, tmp_path):
    status, _, err = dsh(*tasks("a", "", 3))
    assert (status, [line.split()[1] for line in err.splitlines()[:2]]) == (2, ["t.jsonl:2:", "t.jsonl:3:"])
    assert not (tmp_path / "asked").exists()


def test_tasks_may_come_through_a_pipe(dsh, tmp_path):
    assert dsh("batch", "-", "-m", "echo", "--output", "r.jsonl", input=b'{"prompt": "Hi"}')[0] == 0
    assert json.loads((tmp_path / "r.jsonl").read_text())["text"] == "Echo: Hi"


def test_tasks_may_come_through_a_socket(dsh, tmp_path):
    ours, theirs = socket.socketpair()
    with ours, theirs:
        ours.sendall(b'{"prompt": "Hi"}')
        ours.shutdown(socket.SHUT_WR)
        subprocess.run([DSH, "batch", "-", "-m", "echo", "-o", "r.jsonl"], cwd=tmp_path, stdin=theirs, check=True)
    assert json.loads((tmp_path / "r.jsonl").read_text())["text"] == "Echo: Hi"


def test_ctrl_c_ends_the_wait_for_a_pipe(dsh, tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    # Opening a named pipe waits for its reader.
    with subprocess.Popen([DSH, "batch", pipe, "-m", "echo"]) as process, pipe.open("w"):
        process.send_signal(signal.SIGINT)
        assert process.wait(120) == 130


def test_a_tiny_cost_with_an_unknown_part_is_unknown(dsh, tasks, tmp_path):
    arguments = tasks()
    (tmp_path / "model.yml").write_text(PATCH.replace("10, output: 20", "0.001, output: 0.001"))
    (tmp_path / "t.jsonl").write_text('{"prompt": "a"}\n{"prompt": "b", "model": "echo"}')
    assert "Cost     unknown\n" in dsh(*arguments)[2]


@pytest.mark.parametrize(("how", "status"), [(signal.SIGINT, 130), (signal.SIGKILL, -9)])
def test_the_same_command_finishes_what_an_interruption_left(dsh, tasks, tmp_path, how, status):
    quick = 4
    prompts = [*(f"quick {n}" for n in range(quick)), *(f"slow {n}" for n in range(5))]
    arguments, results = tasks(*prompts), tmp_path / "t.results.jsonl"
    with subprocess.Popen([DSH, *arguments], cwd=tmp_path, stderr=subprocess.PIPE, text=True) as process:
        while len(lines(tmp_path / "asked")) < quick + 3:
            assert process.poll() is None
            time.sleep(0.01)
        process.send_signal(how)
        assert ("Run the same command to go on." in process.stderr.read()) == (how == signal.SIGINT)
    assert process.returncode == status
    (tmp_path / "go").touch()
    assert dsh(*arguments)[0] == 0
    assert sorted(json.loads(line)["text"] for line in lines(results)) == [f"Re: {prompt}" for prompt in prompts]
    assert sum(prompt.startswith("quick") for prompt in lines(tmp_path / "asked")) == quick


def test_a_terminal_shows_a_bar_with_failures_tokens_and_cost(tasks, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm")
    with pexpect.spawn(DSH, tasks("a", "bad", "slow"), cwd=tmp_path, encoding="utf-8", timeout=120) as terminal:
        terminal.expect(r"━.* 2/3, 1 failed, 1,500 tokens, \$0.0200, .* left")
        (tmp_path / "go").touch()
        terminal.expect("2 completed, 1 failed")
        terminal.expect(pexpect.EOF)
