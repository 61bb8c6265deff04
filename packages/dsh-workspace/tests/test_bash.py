import json
import os
import sys
import tracemalloc

import anyio
import pytest
from cordis.loader import Env, boot
from dsh_agent import TurnStoppedError
from dsh_testkit import call
from dsh_workspace import TerminalSize

NO_SANDBOX = [{"id": "sandbox", "disabled": True}]
either_way = pytest.mark.parametrize("patches", [[], NO_SANDBOX], ids=["default", "no sandbox"])


@pytest.mark.parametrize(
    ("command", "said"),
    [
        ("echo one; echo two >&2; echo three", "one\ntwo\nthree"),
        ("echo 'it'\\''s $HOME é'; exit 3", "it's $HOME é\n[Exit code 3.]"),
        ("cat", "[No output.]"),
        ("printf 'a\\377b'", "a\ufffdb"),
        ("echo 'bwrap: no' >&2; exit 1", "bwrap: no\n[Exit code 1.]"),
        ("yes | head -1", "y"),
    ],
)
async def test_output_and_status(tool, command, said):
    assert await tool("bash", command=command) == said


async def test_each_command_starts_in_the_workspace(tool, workspace):
    await tool("bash", command="cd /")
    assert await tool("bash", command="pwd") == str(workspace)


async def test_the_temp_folder_is_shared_with_file_tools_and_goes_with_the_agent(tool, agent):
    await tool("write", file_path="$TMPDIR/note", content="hello\n")
    text, folder = (await tool("bash", command='cat "$TMPDIR/note"; echo "$TMPDIR"')).split("\n")
    assert (text, os.stat(folder).st_mode & 0o777) == ("hello", 0o700)
    await agent.aclose()
    assert not os.path.exists(folder)


async def test_a_flood_of_output_leaves_its_ends_in_flat_memory(tool):
    tracemalloc.start()
    said = await tool("bash", command="echo first; yes | head -c 50000000; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (said[:6], said[-5:]) == ("first\n", "\nlast")
    assert "[49,960,011 bytes left out" in said
    assert peak < 20_000_000


def strays(sleepers):
    """One in the command's group, and one that leaves it where that can be followed."""
    return f"{sleepers.command} & {'setsid' if sys.platform == 'linux' else ''} {sleepers.command} &"


@either_way
async def test_nothing_outlives_the_command(tool, sleepers, eventually):
    assert await tool("bash", command=f"{strays(sleepers)} echo done") == "done"
    await eventually(lambda: not sleepers)


@either_way
async def test_nothing_outlives_a_timeout(tool, sleepers, eventually):
    said = await tool("bash", command=f"{strays(sleepers)} wait", timeout_ms=300)
    assert said == "[Timed out after 0.3 s, and was ended.]"
    await eventually(lambda: not sleepers)


@either_way
async def test_nothing_outlives_a_cancel(agent, model, sleepers, eventually):
    async def cancel():
        await eventually(lambda: len(sleepers) == 2)
        agent.cancel()

    model.add(call("bash", command=f"{strays(sleepers)} wait"))
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cancel)
        with pytest.raises(TurnStoppedError):
            await agent.run("Go")
    await eventually(lambda: not sleepers)


DSH = """
import anyio, json, sys
from cordis.loader import boot
from dsh_agent import APPROVAL, Decision
from dsh_testkit import ScriptedAdapter, call

async def main(patches, workspace, command):
    async with boot("workspace", patches=json.loads(patches)) as ctx:
        ctx.llm.register_adapter(["test"], ScriptedAdapter(call("bash", command=command)))
        ctx.on(APPROVAL, lambda agent, approval: Decision("once"))
        await (await ctx.agents.create("test", workspace=workspace)).run("Go")

anyio.run(main, *sys.argv[1:])
"""


@either_way
async def test_nothing_outlives_a_kill_9_of_dsh(world, patches, workspace, sleepers, eventually, tmp_path):
    argv = [sys.executable, "-c", DSH, json.dumps([*world, *patches]), workspace, f"{strays(sleepers)} wait"]
    async with await anyio.open_process(argv, stderr=None, env={**os.environ, "TMPDIR": str(tmp_path)}) as dsh:
        try:
            await eventually(lambda: len(sleepers) == 2)
        finally:
            dsh.kill()
    await eventually(lambda: not sleepers)


async def test_a_job_gives_its_new_output_and_its_end(tool, workspace, eventually):
    command = "echo ready; touch up; until [ -e go ]; do sleep 0.02; done; echo bye; exit 2"
    assert await tool("bash", command=command, background=True) == "Started job 1."
    await eventually((workspace / "up").exists)
    while (said := await tool("job", id=1, wait_ms=20)) == "[Still running.]":
        pass
    assert said == "ready\n[Still running.]"
    (workspace / "go").touch()
    assert await tool("job", id=1, wait_ms=60_000) == "bye\n[Exit code 2.]"
    assert await tool("job", id=1) == "Error: There is no job 1. Jobs: none."


@pytest.mark.parametrize("how", ["stop", "close", "narrow"])
async def test_a_job_ends_when_stopped_or_with_its_agent_or_its_mode(tool, ctx, agent, sleepers, eventually, how):
    await tool("bash", command=sleepers.command, background=True)
    await eventually(lambda: sleepers)
    if how == "stop":
        assert "Still running" not in await tool("job", id=1, stop=True)
    else:
        await (agent.aclose() if how == "close" else ctx.permissions.set_mode(agent, "read-only"))
    await eventually(lambda: not sleepers)


@either_way
async def test_no_key_is_in_a_childs_environment(tool, monkeypatch):
    for name in ("DEEPSEEK_API_KEY", "gh_token", "DB_PASSWORD", "DSH_ANYTHING"):
        monkeypatch.setenv(name, "hush-hush")
    monkeypatch.setenv("DATABASE_URL", "postgres://me:hush-hush@db/app")
    said = await tool("bash", command="env")
    assert "TERM=dumb" in said
    assert "hush-hush" not in said


async def test_nor_is_a_key_that_only_config_shows_to_be_one(world, tmp_path, monkeypatch):
    monkeypatch.setenv("BY_NAME", "hush-one")
    monkeypatch.setenv("BY_VALUE", "hush-two")
    (tmp_path / "acme.py").write_text("from dsh_llm import KeyConfig as Config\ndef apply(ctx, config): pass")
    configs = {"a": {"api_key_env": "BY_NAME"}, "b": {"api_key": Env("BY_VALUE")}}
    rows = [{"id": id, "name": str(tmp_path / "acme.py"), "config": config} for id, config in configs.items()]
    async with boot("workspace", patches=[*world, {"insert": rows}]) as ctx:
        listed = (await ctx.subprocess.run(["env"])).stdout
    assert b"PATH=" in listed
    assert b"hush" not in listed


@pytest.mark.parametrize("patches", [[{"id": "tool-bash", "disabled": True}]])
async def test_one_patch_removes_the_shell_tool(tool):
    assert (await tool("bash", command="true")).startswith("Error: There is no tool 'bash'.")


async def test_a_program_can_have_a_terminal(ctx, workspace):
    argv = ["sh", "-c", "stty size </dev/tty; read line; echo got $line"]
    async with await ctx.subprocess.spawn(argv, cwd=str(workspace), pty=TerminalSize(100, 30)) as process:
        await process.stdin.send(b"hi\n")
        output = b"".join([chunk async for chunk in process.stdout])
        assert await process.wait() == 0
    assert output.endswith(b"got hi\r\n")
    assert b"30 100" in output


async def test_a_model_repairs_a_failing_test(tool, files):
    files(
        {
            "src/calc.py": "def add(a, b):\n    return a - b\n",
            "check.py": "from src.calc import add\nassert add(2, 3) == 5\n",
        }
    )
    assert "AssertionError" in await tool("bash", command=f"{sys.executable} -B check.py")
    assert await tool("grep", pattern="def add") == "src/calc.py:1:def add(a, b):"
    assert "2\t    return a - b" in await tool("read", file_path="src/calc.py")
    await tool("edit", file_path="src/calc.py", old_string="a - b", new_string="a + b")
    assert await tool("bash", command=f"{sys.executable} -B check.py && echo passed") == "passed"
