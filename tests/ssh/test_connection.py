import os
import re
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import anyio
import pytest
from cordis.loader import boot
from dsh_agent import AgentError
from dsh_workspace import TerminalSize

DOCS = Path(__file__).parents[2] / "docs/remote-hosts.md"
ENV = dict(os.environ)  # With the real home, where other Pythons are.


async def cut(ctx):
    """Kill the process that our own sshd forked for this connection."""
    parent = await ctx.subprocess.run(["sh", "-c", 'cut -d " " -f 4 /proc/$PPID/stat; cat /proc/$PPID/cmdline'])
    session = int(parent.stdout.split()[0])
    assert Path(f"/proc/{session}/cmdline").read_bytes().startswith(b"sshd")
    os.kill(session, signal.SIGKILL)


async def test_a_dropped_connection_is_an_error_and_the_next_call_reconnects(ctx, tool, sleepers, eventually):
    async def cut_while_it_runs():
        await eventually(lambda: len(sleepers) == 1)
        await cut(ctx)

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(cut_while_it_runs)
        said = await tool("bash", command=sleepers.command)
    assert said.startswith("Error: ")
    assert "the connection to box was lost" in said
    await eventually(lambda: len(sleepers) == 0)
    assert await tool("bash", command="echo back") == "back"


@pytest.mark.parametrize("known", ["", "another", "none"])
async def test_a_host_key_must_be_known(ctx, sshd, user_home, workspace, known):
    another = f"[127.0.0.1]:{sshd.port} {(sshd.folder / 'client.pub').read_text()}"
    (user_home / ".ssh/known_hosts").write_text(another if known == "another" else "")
    with (user_home / ".ssh/config").open("a") as config:
        config.write("  StrictHostKeyChecking no\n" + "  UserKnownHostsFile none\n" * (known == "none"))
    with pytest.raises(AgentError, match=r"host key is not in known_hosts, or has changed\. Run `ssh box`"):
        await ctx.agents.create("test", workspace=workspace)


async def test_no_agent_or_variable_is_forwarded(ctx, sshd, user_home, tmp_path, monkeypatch):
    config = user_home / ".ssh/config"
    config.write_text(f"{config.read_text()}  ForwardAgent {tmp_path}/agent\n  SendEnv *\n")
    monkeypatch.setitem(os.environ, "ONLY_HERE", "1")
    sshd.export(FAR_TOKEN="hush")
    login = (await ctx.subprocess.run(["sh", "-c", "cat /proc/$PPID/environ"])).stdout
    assert b"SSH_CONNECTION=" in login
    assert not re.search(b"ONLY_HERE|SSH_AUTH_SOCK", login)
    assert b"hush" not in (await ctx.subprocess.run(["env"])).stdout


async def test_a_profile_adds_to_the_path_and_may_print(ctx, sshd, user_home):
    (user_home / ".profile").write_text("echo Welcome; PATH=/from/profile:$PATH\n")
    sshd.export(SHELL="/bin/sh")
    with (sshd.folder / "environment").open("a") as file:
        file.write("echo Noise\n")
    assert (await ctx.subprocess.run(["printenv", "PATH"], env={})).stdout.startswith(b"/from/profile:")


async def test_the_sandbox_holds_on_the_host(tool, user, user_home, workspace):
    assert shutil.which("bwrap"), "Install bubblewrap."
    user.trusts_commands = False
    command = f"touch inside; touch {user_home}/outside; cat ~/.ssh/config; echo finished"
    for said in await tool("bash", command=command), await tool("terminal", command=command, wait_for="finished"):
        assert "finished" in said
        assert "IdentityFile" not in said
    assert (workspace / "inside").exists()
    assert not (user_home / "outside").exists()


async def test_the_oldest_python_is_enough_on_the_host(sshd, dsh_home, user_home, workspace):
    found = subprocess.run(["sh", "-c", "uv python find --no-project 3.8"], capture_output=True, text=True, env=ENV)
    if found.returncode:
        pytest.skip("This needs uv, and a Python 3.8 that it can find.")
    async with boot("workspace", patches=sshd.admit(user_home, python=found.stdout.strip())) as ctx:
        written = await ctx.fs.write(path := str(workspace / "new/a"), b"text", None)
        assert (await ctx.fs.stat(path), await ctx.fs.read(path, 1, 9)) == (written, b"ext")
        assert await ctx.fs.entries(await ctx.fs.resolve("new", str(workspace))) == [("a", "file")]
        script = "stty size </dev/tty; /proc/$PPID/exe -V"
        async with await ctx.subprocess.spawn(["sh", "-c", script], cwd="/", pty=TerminalSize(90, 30)) as process:
            assert b"".join([part async for part in process.stdout]).startswith(b"30 90\r\nPython 3.8.")


async def test_output_that_is_not_read_does_not_pile_up(ctx, workspace):
    flood = "timeout 2 head -c 100000000 /dev/zero; echo $? > status"
    async with await ctx.subprocess.spawn(["sh", "-c", flood], cwd=str(workspace)) as process:
        assert await process.wait() == 0
    assert (workspace / "status").read_text() == "124\n"


async def test_no_child_outlives_a_killed_dsh(world, sleepers, eventually):
    program = f"""
import asyncio
from cordis.loader import boot
async def main():
    async with boot("workspace", patches={world!r}) as ctx:
        await ctx.subprocess.run(["sh", "-c", "setsid {sleepers.command} & {sleepers.command}"])
asyncio.run(main())
"""
    with subprocess.Popen([sys.executable, "-c", program]) as dsh:
        try:
            await eventually(lambda: len(sleepers) == 2)
        finally:
            dsh.kill()
    await eventually(lambda: len(sleepers) == 0)


async def test_the_patch_in_the_manual(world, user_home, tmp_path, model):
    [patch] = re.findall(r"```yaml\n(.*?)```", DOCS.read_text(), re.DOTALL)
    (tmp_path / "box.yml").write_text(patch)
    async with boot("workspace", patches=[tmp_path / "box.yml"]) as ctx:
        ctx.llm.register_adapter(["test"], model)
        with pytest.raises(AgentError, match="The workspace ~/project is not a folder on box"):
            await ctx.agents.create("test", workspace=".")
        (user_home / "project").mkdir()
        assert (await ctx.agents.create("test", workspace=".")).workspace == str(user_home / "project")
