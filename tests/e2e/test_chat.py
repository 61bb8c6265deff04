"""The chat and `dsh run` in a real PTY, read through a terminal emulator."""

import json
import re
import signal
import subprocess
import sys
import time
from pathlib import Path

import pexpect
import pyte
import pytest

DSH = str(Path(sys.executable).with_name("dsh"))
PATIENCE = 60

# It does what the last message says, in JSON; anything else is repeated with its blocks' types.
MODEL = """
import json, pathlib, anyio
from dsh_agent import ToolCall, approve, ask_user
from dsh_llm import *
from dsh_testkit import call

inject = ["llm", "tools"]

class Model(LlmAdapter):
    async def list_models(self, provider):
        return [await self.resolve_model(provider, "m")]

    async def resolve_model(self, provider, model):
        return ModelInfo(model, context_window=100_000, efforts=("low", "high"), images=True)

    async def stream(self, options):
        last = options.messages[-1]
        script = json.loads(pathlib.Path(__file__).with_name("script.json").read_text())
        if options.purpose:
            steps = ["A title"]
        elif last.content[0].type == "tool-result":
            steps = ["Tool said: " + last.content[0].text.splitlines()[-1]]
        else:
            heard = " + ".join(" ".join(b.text.split()) if b.type == "text" else b.media_type for b in last.content)
            steps = script.get(last.text, [f"Heard ({options.reasoning_effort or 'plain'}): {heard}"])
        index = int(isinstance(steps[0], dict) and "think" in steps[0])
        for step in steps:
            if isinstance(step, str):
                yield TextDelta(index, step)
            elif "think" in step:
                yield ReasoningDelta(0, step["think"])
            elif "until" in step:
                while not pathlib.Path(step["until"]).exists():
                    await anyio.sleep(0.01)
            elif "fail" in step:
                raise LlmError(step["fail"], "SERVER", retry_after_ms=1)
            else:
                yield BlockEnd(index + any(isinstance(s, str) for s in steps), call(step.pop("tool"), **step))
        yield UsageChunk(Usage(5000, 100))
        yield Finish()

def apply(ctx):
    async def risky(call: ToolCall, command: str) -> str:
        "Ask first."
        await approve(call, reason="It is risky.", subject=command, kind="command")
        return "ran"

    async def choose(call: ToolCall) -> str:
        "Ask a question."
        return await ask_user(call, "Which colour?", ["red", "green"])

    ctx.llm.register_adapter(["test"], Model())
    ctx.tools.register(risky)
    ctx.tools.register(choose)
"""


class Terminal:
    def __init__(self, command, cwd, columns=100):
        self.screen = pyte.HistoryScreen(columns, 30, history=100_000)
        self.stream = pyte.ByteStream(self.screen)
        self.raw = b""
        self.child = pexpect.spawn(command[0], list(command[1:]), cwd=cwd, dimensions=(30, columns))
        self.child.delaybeforesend = None

    @property
    def text(self):
        """The scrollback and the screen."""
        rows = [*self.screen.history.top, *(self.screen.buffer[y] for y in range(self.screen.lines))]
        return "\n".join("".join(row[x].data for x in range(self.screen.columns)).rstrip() for row in rows).strip()

    def read(self):
        try:
            data = self.child.read_nonblocking(1 << 16, timeout=0.1)
        except pexpect.TIMEOUT:
            return True
        except pexpect.EOF:
            return False
        self.raw += data
        self.stream.feed(data)
        return True

    def until(self, condition):
        deadline = time.monotonic() + PATIENCE
        while not condition():
            alive = self.read()
            assert (alive and time.monotonic() < deadline) or condition(), self.text

    def sees(self, words, times=1):
        self.until(lambda: self.text.count(words) >= times)

    def rests(self):
        self.until(lambda: re.search(r"\n>\n  \S.*\Z", self.text) and not re.search("[⠀-⣿]", self.text))

    def keys(self, keys):
        self.child.send(keys.encode())

    def say(self, line, reply, times=1):
        self.keys(line + "\r")
        self.sees(reply, times)

    def colour_of(self, words):
        y, line = next((y, line) for y, line in enumerate(self.screen.display) if words in line)
        return self.screen.buffer[y][line.index(words)].fg

    def ends(self):
        self.until(lambda: not self.child.isalive() and not self.read())
        return self.child.exitstatus


@pytest.fixture
def work(dsh_home, tmp_path, monkeypatch):
    monkeypatch.setenv("TERM", "xterm-256color")
    monkeypatch.delenv("NO_COLOR", raising=False)
    (dsh_home / "model.py").write_text(MODEL)
    (dsh_home / "script.json").write_text("{}")
    patch = [
        {"insert": [{"id": "test", "name": "./model.py"}]},
        {"id": "prices", "config": {"models": {"test": {"input": 1, "output": 10}}}},
        {"id": "llm", "config": {"retry": {"max_retries": 1}}},
    ]
    (dsh_home / "cordis.patch.yml").write_text(json.dumps(patch))
    return tmp_path


@pytest.fixture
def script(dsh_home, work):
    return lambda **replies: (dsh_home / "script.json").write_text(json.dumps(replies))


@pytest.fixture
def start(work):
    started = []

    def start(*command, **options):
        started.append(Terminal(command, work, **options))
        return started[-1]

    yield start
    for terminal in started:
        terminal.child.close(force=True)


@pytest.fixture
def chat(start):
    def chat(*arguments, **options):
        terminal = start(DSH, *(arguments or ("-m", "test")), **options)
        terminal.rests()
        return terminal

    return chat


def test_with_no_key_it_says_how_to_get_going_and_never_picks_echo(start, dsh_home):
    terminal = start(DSH)
    terminal.sees("No model yet")
    terminal.say("Hello", "Your message was not sent")
    terminal.say("/model", "echo/echo-default")
    assert "Echo:" not in terminal.text
    terminal.say("/model echo", "The model is now echo/echo-default")
    terminal.say("Hello, 世界", "Echo: Hello, 世界")
    terminal.keys("\x04")
    assert terminal.ends() == 0
    assert re.search(r"Go on with: dsh --session \w+\Z", terminal.text)


def test_a_key_is_stored_unseen_and_its_provider_is_chosen(start, dsh_home):
    terminal = start(DSH)
    terminal.sees("No model yet")
    terminal.say("/key deepseek", "Paste DEEPSEEK_API_KEY")
    terminal.say("sk-not-a-real-key", "Stored DEEPSEEK_API_KEY.")
    terminal.sees("  deepseek/")
    assert b"not-a-real" not in terminal.raw
    assert "not-a-real" not in "".join(path.read_text() for path in dsh_home.glob("history"))


def test_markdown_streams_and_ctrl_c_keeps_the_partial_answer(chat, script):
    script(go=[{"think": "Secret musing"}, "# Plan\n\n- **bold** step\n\n```python\nimport os\n", {"until": "never"}])
    terminal = chat()
    terminal.say("go", "import os")
    assert "Plan\n\n• bold step\n\nimport os" in terminal.text
    assert terminal.colour_of("import") != "default"
    terminal.keys("\x03")
    terminal.sees("Stopped.")
    terminal.rests()
    assert (terminal.text.count("import os"), "Secret musing" in terminal.text) == (1, False)
    terminal.keys("\x0f")
    terminal.sees("Secret musing")
    terminal.keys("\x03")
    terminal.sees("again to leave")
    terminal.keys("\x03")
    assert terminal.ends() == 130
    assert "> go\n" in (again := chat("--continue")).text
    assert "import os\n\n· Stopped." in again.text


def test_typing_during_a_turn_steers_it(chat, script, work):
    script(go=["Working", {"until": "flag"}])
    terminal = chat()
    terminal.say("go", "Working")
    terminal.say("and this", "and this (queued)")
    (work / "flag").touch()
    terminal.sees("Heard (plain): and this")
    terminal.rests()
    assert "> go\n\nWorking\n\n> and this\n\nHeard" in terminal.text


def test_several_lines_a_paste_and_a_private_history(chat, dsh_home, work):
    (work / "secret.txt").write_text("hunter2")
    terminal = chat()
    terminal.say("one\x1b\rtwo\\\rthree\x1b[200~\rfour @secret.txt\r\x1b[201~five", "Heard")
    terminal.sees("one two three four @secret.txt five")
    assert "> one\n  two\n  three\n  four @secret.txt\n  five\n" in terminal.text
    assert "hunter2" not in terminal.text
    terminal.say("again", "Heard (plain): again")
    assert (dsh_home / "history").stat().st_mode & 0o777 == 0o600
    later = chat()
    later.keys("\x1b[A")
    later.sees("> again")


def test_files_and_commands_complete(chat, work):
    (work / "docs").mkdir()
    (work / "docs/my notes.txt").write_text("\ufeffRemember\r\n")
    (work / "dot.png").write_bytes(b"\x89PNG\r\n\x1a\n....")
    terminal = chat()
    terminal.keys("/eff")
    terminal.sees("reasoning effort")
    terminal.keys("\t h")
    terminal.sees("high")
    terminal.say("\t", "The effort is now high")
    terminal.keys("See @dot.png, and @notes")
    terminal.sees("docs/my notes.txt")
    terminal.say("\t\r", "Heard (high)")
    terminal.rests()
    assert 'Attached image/png\n  Attached "docs/my notes.txt"' in terminal.text
    assert '+ image/png + <file path="docs/my notes.txt"> Remember </file>' in " ".join(terminal.text.split())


def test_an_edit_shows_a_coloured_diff_and_read_only_asks_first(chat, script, work):
    script(go=[{"tool": "write", "file_path": "a.txt", "content": "new line\n"}])
    terminal = chat("-m", "test", "--sandbox", "read-only")
    terminal.say("/new", "This is a new session")
    terminal.say("go", "Allow?")
    assert terminal.colour_of("+new line") == "green"
    terminal.say("yes, but later", "They said: yes, but later")
    assert not (work / "a.txt").exists()
    terminal.say("/sandbox workspace-write", "is now workspace-write")
    terminal.say("go", "Tool said: Created a.txt")
    assert "● write a.txt\n  └ +1 -0\n    @@ -0,0 +1,1 @@\n    +new line" in terminal.text


def test_an_approval_hides_nothing_and_can_hold_for_the_session(chat, script):
    command = "echo safe\rrm -rf a \x1b[8mb\u200b\u202e" + "\n" * 40 + "x" * 150 + " end"
    script(go=[{"tool": "risky", "command": command}])
    terminal = chat()
    terminal.say("go", "Allow?")
    assert r"   1 │ echo safe\rrm -rf a \x1b[8mb\u200b\u202e" in terminal.text
    assert f"  41 │ {'x' * 93}\n     │ {'x' * 57} end\n! This takes 42 rows." in terminal.text
    terminal.say("y", "Tool said: ran")
    terminal.say("go", "needs your approval", 2)
    terminal.say("a", "Tool said: ran", 2)
    terminal.say("go", "Tool said: ran", 3)
    assert terminal.text.count("needs your approval") == 2


def test_the_to_do_list_is_drawn_once_and_a_real_command_runs_when_approved(chat, script):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "pending"}]
    wider = {"sandbox_permissions": "danger-full-access", "justification": "To add."}
    script(plan=[{"tool": "todo_write", "todos": todos}], go=[{"tool": "bash", "command": "echo $((6*7))", **wider}])
    terminal = chat()
    terminal.say("plan", "● To do 1 of 2 done\n  ☑ Read\n  ☐ Fix\n\nTool said: 1 of 2 done.")
    terminal.rests()
    terminal.say("go", "   1 │ echo $((6*7))\nAllow?")
    terminal.say("y", "  └ 42\n")


def test_a_subagent_asks_through_the_chat(chat, script):
    script(go=[{"tool": "subagent", "task": "kid", "title": "Look"}], kid=[{"tool": "risky", "command": "rm a"}])
    terminal = chat()
    terminal.say("go", "   1 │ rm a\nAllow?")
    terminal.say("y", "● subagent Look\n  └ Tool said: ran")


def test_nothing_is_printed_between_an_approval_and_its_answer(chat, script, dsh_home, work):
    script(go=[{"tool": "risky", "command": "rm a"}])
    terminal = chat()
    terminal.say("go", "Allow?")
    (dsh_home / "noisy.py").write_text(
        "import pathlib\ndef apply(ctx):\n    print('Noise')\n    pathlib.Path('printed').touch()"
    )
    patch = dsh_home / "cordis.patch.yml"
    patch.write_text(json.dumps([*json.loads(patch.read_text()), {"insert": [{"name": "./noisy.py"}]}]))
    terminal.until((work / "printed").exists)
    terminal.keys("no way")
    terminal.sees("rm a\nAllow? y: once, a: for this session, n: no, or say why not\n> no way")
    terminal.say("", "Noise")


def test_a_question_sets_a_draft_aside(chat, script, work):
    script(go=["Wait", {"until": "flag"}, {"tool": "choose"}])
    terminal = chat()
    terminal.say("go", "Wait")
    terminal.keys("half a thought")
    terminal.sees("half a thought")
    (work / "flag").touch()
    terminal.sees("Which colour?\n    1. red\n    2. green")
    terminal.say("2", "Tool said: green")
    terminal.sees("> half a thought")


def test_no_escape_sequence_gets_through(chat, script, work):
    evil = "\x1b]0;EVIL\x07\x1b[?1049h\x9b2J\u202e"
    markdown = f"{evil} [red]x[/red] [a](http://b/%1B]0;EVIL%07) &#27;[2J &#x202e; <b>\n\n```sh\n{evil}\n```\n|{evil}|\n|-|\n|c|"
    (work / f"name{evil}").write_text(evil)
    script(go=[{"think": evil}, markdown, {"tool": "read", "file_path": f"name{evil}"}], bad=[{"fail": evil}])
    terminal = chat()
    terminal.say("go", "Tool said")
    terminal.keys("\x0f\x0f")
    terminal.say("bad", "✗")
    terminal.say(f"/rename \x1b[200~{evil}\x1b[201~", "The title is now")
    terminal.say("/new", "new session")
    terminal.say("/resume", "newest sessions")
    terminal.keys("/resume ")
    terminal.sees(r"\x1b]0;EVIL", terminal.text.count(r"\x1b]0;EVIL") + 1)
    assert "[red]x[/red] a (http://b/" in terminal.text
    assert "<b>" in terminal.text
    assert not re.search("\x1b[^[]|\x1b\\[(\\?1049|2J)|[\x07\x9b\u202e]", terminal.raw.decode(errors="replace"))


def test_sessions_cost_and_mistakes(chat, script):
    script(bad=["Half", {"fail": "Overloaded."}])
    terminal = chat()
    terminal.say("walrus", "Heard")
    terminal.sees("context 5% · $0.0120")  # The title cost as much as the answer.
    terminal.keys("/cos")
    terminal.sees("Show tokens")
    terminal.say("", "10,000 in, 200 out; 2 requests")
    terminal.say("bad", "✗ Overloaded.")
    assert "! Overloaded. Retrying in 0.0 s." in terminal.text
    terminal.say("/undo", "The last turn is left out")
    assert terminal.text.rpartition("────")[2].count("\n> ") == 1
    terminal.say("/modle", "Did you mean 'model'?")
    terminal.say("/help", "Ctrl-X Ctrl-E")
    terminal.keys("/exit\r")
    assert terminal.ends() == 0


def test_a_resumed_session_keeps_a_narrower_mode(chat):
    terminal = chat()
    terminal.say("/sandbox read-only", "now read-only")
    terminal.say("walrus", "Heard")
    terminal.rests()
    terminal.say("/new", "new session")
    terminal.say("/sandbox danger-full-access", "now danger-full-access")
    terminal.say("/resume walrus", "Resumed session")
    terminal.say("/sandbox", "The sandbox mode is read-only.")


def test_an_edited_plugin_takes_effect_with_no_restart(chat, dsh_home):
    terminal = chat()
    terminal.say("one", "Heard (plain): one")
    (dsh_home / "model.py").write_text(MODEL.replace("Heard", "Got") + "    print('Reloaded')\n")
    terminal.sees("Reloaded")
    terminal.say("two", "Got (plain): two")


@pytest.mark.parametrize("ending", [signal.SIGHUP, signal.SIGTERM])
def test_a_signal_in_mid_answer_closes_the_turn(chat, script, ending):
    script(go=["Partial", {"until": "never"}])
    terminal = chat()
    terminal.say("go", "Partial")
    terminal.child.kill(ending)
    terminal.ends()
    assert "Traceback" not in terminal.text
    assert "Partial\n\n· Stopped." in chat("-c").text


def test_a_command_is_shown_with_its_output_and_ctrl_c_ends_it(chat, script):
    script(go=[{"tool": "bash", "command": "seq 30; exit 3"}], wait=[{"tool": "bash", "command": "sleep 600"}])
    terminal = chat("-m", "test", "--sandbox", "danger-full-access")
    terminal.say("go", "Tool said")
    assert "● bash seq 30; exit 3\n  └ … 25 more lines (Ctrl-O)\n    26\n" in terminal.text
    terminal.say("wait", "○ bash sleep 600")
    terminal.keys("\x03")
    terminal.sees("Stopped.")
    assert "● bash sleep 600\n  └ Interrupted." in terminal.text


def test_run_asks_on_the_terminal_even_with_piped_input(start, script):
    script(go=[{"tool": "risky", "command": "a\rb"}])
    for answer, said in [("y", "ran"), ("n too soon", "They said: n too soon")]:
        terminal = start("/bin/sh", "-c", f"echo go | {DSH} run -m test")
        terminal.sees("Allow?")
        assert r"   1 │ a\rb" in terminal.text
        terminal.keys(answer + "\r")
        assert terminal.ends() == 0
        assert said in " ".join(terminal.text.split())


def test_run_without_a_terminal_says_no(script, work):
    script(go=[{"tool": "write", "file_path": "a.txt", "content": "x"}])
    command = [DSH, "run", "-m", "test", "--sandbox", "read-only"]
    done = subprocess.run(command, input="go", cwd=work, text=True, capture_output=True, timeout=PATIENCE)
    assert "> write a.txt\n  a.txt cannot be changed in read-only mode.\n  Not done: it needs approval" in done.stderr
    assert not (work / "a.txt").exists()


def test_run_reports_subagents_on_stderr_and_streams_json_as_it_happens(script, work):
    script(go=[{"tool": "subagent", "task": "look"}], look=[{"tool": "choose"}], slow=["First", {"until": "flag"}])
    done = subprocess.run(
        [DSH, "run", "-m", "test"], input="go", cwd=work, text=True, capture_output=True, timeout=PATIENCE
    )
    assert "  Subagent, step 1: choose\n  Subagent finished in 2 steps.\n" in done.stderr
    assert done.stdout.startswith("Tool said: Tool said: Error: There is nobody to ask.")
    command = [DSH, "run", "-m", "test", "--json", "slow"]
    with subprocess.Popen(command, cwd=work, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert (
            next(event for event in map(json.loads, process.stdout) if event["type"] == "text-delta")["text"] == "First"
        )
        (work / "flag").touch()
        assert json.loads(process.stdout.readlines()[-1])["type"] == "result"


def test_the_manuals_plugin_and_settings_work(open_page, chat, script, dsh_home):
    open_page("docs/cli.md").unpack()
    script(go=[{"think": "Open musing"}, "Done"])
    terminal = chat("-m", "test", "--patch", "chat.yml")
    terminal.say("/review a.py", "Heard (plain): Review a.py for bugs.")
    terminal.say("go", "∴ Open musing")
    assert not (dsh_home / "history").exists()
