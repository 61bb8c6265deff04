import json
import subprocess
import sys

import pytest
from dsh_workspace import SANDBOX_MODES

FLAKY = """
from dsh_llm import Finish, LlmAdapter, LlmError, TextDelta

inject = ["llm"]

def apply(ctx, answers):
    class Flaky(LlmAdapter):
        async def stream(self, options):
            for word in answers.pop(0).split("|"):
                yield TextDelta(0, word)
            if answers:
                raise LlmError("Cut.", "STREAM_CLOSED", retry_after_ms=1)
            yield Finish()

    ctx.llm.register_adapter(["flaky"], Flaky())
"""


def test_the_answer_goes_to_stdout_and_progress_to_stderr(dsh):
    status, out, err = dsh("run", "-m", "echo", "Hello,", "世界")
    assert (status, out) == (0, "Echo: Hello, 世界\n")
    assert "--session" in err


def test_piped_input_is_added_to_the_prompt(dsh):
    assert dsh("run", "-m", "echo", "Sum up:", input="\ufeffa\r\nb\r\n".encode())[1] == "Echo: Sum up:\n\na\nb\n"
    assert dsh("run", "-m", "echo", input=b"alone")[1] == "Echo: alone\n"


def test_a_typed_skill_is_run_and_piped_text_is_never_a_command(dsh, tmp_path):
    (tmp_path / ".dsh/skills").mkdir(parents=True)
    (tmp_path / ".dsh/skills/greet.md").write_text("---\nname: greet\ndescription: Greets\n---\nGreet $ARGUMENTS.")
    out = dsh("run", "-m", "echo", "/greet", "Ann", input=b"In French.")[1]
    assert out == "Echo: Follow the skill greet:\n\nGreet Ann.\n\nIn French.\n"
    assert dsh("run", "-m", "echo", input=b"/greet Ann")[1] == "Echo: /greet Ann\n"
    assert dsh("run", "-m", "echo", "/etc/hosts is long")[1] == "Echo: /etc/hosts is long\n"


def test_a_command_that_asks_no_model_prints_its_answer(dsh):
    session = dsh("run", "-m", "echo", "Hi")[2].split()[-1]
    assert dsh("run", "-c", "/rename Greetings") == (0, "The title is now: Greetings\n", "")
    _, out, err = dsh("run", "-c", "--json", "/cost", input=b"More")
    result = json.loads(out)
    assert (result["type"], result["session_id"], result["steps"]) == ("result", session, 0)
    assert result["text"].startswith("Tokens   1 in, 2 out")
    assert "the other input was not used" in err


def test_deleting_says_which_sessions_went_before_one_that_is_not_there(dsh):
    first, second = (dsh("run", "-m", "echo", "Hi")[2].split()[-1] for _ in range(2))
    status, _, err = dsh("sessions", "delete", first, first, "nope", second)
    assert status == 2
    assert err.startswith(f"Deleted {first}.\ndsh: There is no session 'nope'")
    assert [session["id"] for session in json.loads(dsh("sessions", "list", "--json")[1])] == [second]


def test_a_word_that_is_no_command_gets_advice(dsh):
    assert dsh("runn") == (2, "", "dsh: There is no command 'runn'. Did you mean 'run'?\n")
    assert dsh("Fix it")[2].endswith('For a prompt, use dsh run "PROMPT".\n')


def test_no_escape_sequence_reaches_the_terminal(dsh):
    assert dsh("run", "-m", "echo", "a\x1b[2J\x9bb\x07\tc")[1] == "Echo: a\\x1b[2J\\x9bb\\x07\tc\n"


def test_json_has_every_event_exactly_and_then_the_result(dsh):
    _, out, err = dsh("run", "-m", "echo", "--json", "a\x1bb")
    events = [json.loads(line) for line in out.splitlines()]
    assert (events[0]["type"], events[-1]["type"], events[-1]["text"], err) == (
        "turn/start",
        "result",
        "Echo: a\x1bb",
        "",
    )
    assert "".join(event["text"] for event in events if event["type"] == "text-delta") == "Echo: a\x1bb"


@pytest.mark.parametrize(
    ("answers", "printed"),
    [
        (["The |ans", "Th", "The a|nswer|."], "The answer.\n"),
        (["The |ans", "The |reply."], "The ans\nThe reply.\n"),
        (["Yes, and", "Yes"], "Yes, and\nYes\n"),
    ],
)
def test_a_retry_does_not_print_the_same_text_twice(dsh, tmp_path, answers, printed):
    (tmp_path / "flaky.py").write_text(FLAKY)
    (tmp_path / "p.yml").write_text(json.dumps([{"insert": [{"name": "./flaky.py", "config": answers}]}]))
    status, out, err = dsh("run", "-m", "flaky/m", "--patch", "p.yml", "Hi")
    assert (status, out) == (0, printed)
    assert "Cut. Retrying in 0.0 s." in err


@pytest.mark.parametrize(
    ("arguments", "input", "message"),
    [
        (["Hi"], b"", "No model is chosen"),
        (["-m", "echo"], b"", "There is no prompt"),
        (["-m", "echo"], b"\xff\xfe", "not UTF-8"),
        (["-m", "ecko", "Hi"], b"", "No adapter serves the provider 'ecko'. Did you mean 'echo'?"),
        (["-m", "echo", "--effort", "high", "Hi"], b"", "`reasoning_effort` is not supported"),
        (["-m", "echo", "-a", "gone.txt"], b"", "Cannot attach gone.txt: No such file"),
        (["-m", "echo"], b"\x89PNG\r\n\x1a\n", "cannot see images"),
        (["-m", "echo", "--continue", "Hi"], b"", "No session has begun in"),
        (["-m", "echo", "/compat"], b"", "Did you mean 'compact'? To send these words as they are, pipe them in."),
        (["-m", "echo", "/sandbox read-only"], b"", "/sandbox is for the chat. Use `--sandbox`."),
        (["-m", "echo", "/compact all"], b"", "/compact takes nothing after it."),
        (["--session", "nope", "Hi"], b"", "There is no session 'nope'"),
        (["--patch", "gone.yml", "Hi"], b"", "gone.yml: Cannot read this file"),
        (["--profile", "headles", "Hi"], b"", "Did you mean 'headless'?"),
    ],
)
def test_bad_usage_is_one_line_and_status_2(dsh, arguments, input, message):
    status, out, err = dsh("run", *arguments, input=input)
    assert (status, out, err.count("\n")) == (2, "", 1)
    assert message in err


def test_help_lists_only_the_commands_that_work_without_a_chat(dsh):
    listed = [line.split()[0] for line in dsh("run", "-m", "echo", "/help")[1].splitlines()]
    assert {"/cost", "/rename", "/model", "/new"}.intersection(listed) == {"/cost", "/rename"}


def test_models_lists_each_route(dsh):
    assert "echo (needs no key)\n  echo/echo-default\n" in dsh("models")[1]
    (echo,) = json.loads(dsh("models", "echo", "--json")[1])
    assert [model["id"] for model in echo["models"]] == ["echo-default"]


def test_help_does_not_load_the_harness():
    program = "import sys; from dsh_cli.main import main; main(['--help'], standalone_mode=False); print('pydantic' in sys.modules)"
    out = subprocess.check_output([sys.executable, "-c", program], text=True)
    assert "Run one turn" in out
    assert out.endswith("False\n")


def test_a_run_loads_none_of_the_heavy_libraries(dsh, tmp_path):
    program = (
        "import sys; from dsh_cli.main import main; main(['run', '-m', 'echo', 'Hi'], standalone_mode=False); "
        "print({'rich', 'prompt_toolkit', 'markdown_it', 'genai_prices'} & set(sys.modules))"
    )
    out = subprocess.check_output([sys.executable, "-c", program], text=True, stdin=subprocess.DEVNULL, cwd=tmp_path)
    assert out == "Echo: Hi\nset()\n"


def test_files_are_attached_and_continue_finds_this_folders_session(dsh, tmp_path):
    (tmp_path / "a.txt").write_bytes("\ufeff一\r\ntwo\r\n".encode())
    _, out, err = dsh("run", "-m", "echo", "-a", "a.txt", "Read")
    assert out == 'Echo: Read\n\n<file path="a.txt">\n一\ntwo\n</file>\n'
    assert dsh("run", "--continue", "Again")[2].split()[-1] == err.split()[-1]


def test_the_chat_needs_a_terminal_and_its_options_are_not_lost_on_a_command(dsh):
    assert dsh() == (2, "", "dsh: The chat needs a terminal. For pipes and scripts use `dsh run`; see `dsh --help`.\n")
    status, _, err = dsh("--sandbox", "read-only", "run", "-m", "echo", "Hi")
    assert (status, err) == (2, "dsh: Put --sandbox after the command, as in: dsh run --sandbox ...\n")


def test_the_sandbox_option_offers_every_mode(dsh):
    assert ", ".join(map(repr, SANDBOX_MODES)) in dsh("run", "--sandbox", "none", "Hi")[2]


IDLE = """
import asyncio, signal, sys, threading
from dsh_cli import run_command

async def work():
    strike = lambda: signal.pthread_kill(threading.get_ident(), int(sys.argv[1]))
    threading.Timer(0.05, strike).start()
    await asyncio.Event().wait()

signal.signal(signal.SIGINT, signal.default_int_handler)
run_command(work)
"""


@pytest.mark.parametrize("number", [2, 15])
def test_a_signal_that_does_not_interrupt_the_loops_wait_still_ends_the_command(number):
    done = subprocess.run([sys.executable, "-c", IDLE, str(number)], capture_output=True, timeout=60, check=False)
    assert (done.returncode, done.stderr) == (128 + number, b"")


ASKS_BY_ITSELF = """
from contextlib import suppress
from dsh_agent import AGENT_REQUEST, ToolCall, ToolError, approve

async def before(agent, options, next):
    with suppress(ToolError):
        await approve(ToolCall(agent, "none", "plugin", "{}"), reason="Stray.", subject="it")
    return await next()

def apply(ctx):
    ctx.on(AGENT_REQUEST, before)
"""


def test_an_approval_that_belongs_to_no_call_leaves_no_stray_line(dsh, tmp_path):
    (tmp_path / "asks.py").write_text(ASKS_BY_ITSELF)
    (tmp_path / "patch.yml").write_text("- insert: [{name: ./asks.py}]")
    status, out, err = dsh("run", "-m", "echo", "--patch", "patch.yml", "Hi")
    assert (status, out, err.count("\n")) == (0, "Echo: Hi\n", 1)
