import os
import shlex
import socket
import subprocess
import sys

import pytest
from dsh_agent import Decision
from dsh_llm import home


def python(code):
    return f"{sys.executable} -c {shlex.quote(f'import socket as s; {code}')}"


async def test_a_command_writes_only_in_the_workspace_and_its_temp_folder(bash, files, workspace, user_home):
    files({"../kept": "safe"})
    (workspace / "link").symlink_to(workspace.parent)
    before = sorted(os.listdir(workspace.parent))
    said = await bash("for f in ../new ../kept link/new ~/new; do echo x > $f; done; ln ../kept hard; echo x > hard")
    assert said.count("Read-only file system") == 4
    assert (sorted(os.listdir(workspace.parent)), os.listdir(user_home)) == (before, [])
    assert (workspace.parent / "kept").read_text() == "safe"
    name = os.urandom(8).hex()
    await bash(f"echo in > mine; echo tmp > /tmp/{name}")
    assert await bash(f"cat mine $TMPDIR/{name}") == "in\ntmp"
    assert not os.path.exists(f"/tmp/{name}")


async def test_mounts_and_kernel_settings_are_out_of_reach(bash, files, workspace):
    files({".env": "hush"})
    said = await bash("umount .env; unshare -rm umount .env; cat .env; test -w /proc/sys/kernel/core_pattern; echo $?")
    assert "hush" not in said
    assert said.endswith("\n1")


async def test_read_only_mode_writes_only_when_allowed(bash, ctx, agent, user, workspace):
    await ctx.permissions.set_mode(agent, "read-only")
    assert "Read-only file system" in await bash("touch a")
    user.answers = [Decision("once")]
    await bash("touch b ../c", sandbox_permissions="workspace-write", justification="To build")
    await bash("touch d")
    assert os.listdir(workspace) == ["b"]
    assert not (workspace.parent / "c").exists()


@pytest.fixture
def connect():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        yield python(f"s.create_connection({listener.getsockname()}); print('connected')")


async def test_there_is_no_network_but_the_commands_own(bash, connect):
    assert "ConnectionRefusedError" in await bash(connect)
    own = "a = s.create_server(('127.0.0.1', 0)); s.create_connection(a.getsockname()); s.socketpair(); print('own')"
    assert await bash(python(own)) == "own"


async def test_network_is_granted_for_one_call_and_opens_nothing_else(bash, tool, user, connect, files):
    files({".env": "hush"})
    assert "give a `justification`" in await tool("bash", command=connect, sandbox_permissions="network")
    user.answers = [Decision("once")]
    said = await bash(command := f"{connect}; cat .env", sandbox_permissions="network", justification="To fetch")
    assert said.startswith("connected\ncat: .env: Permission denied")
    assert (user.asked[0].subject, user.asked[0].reason[-8:]) == (command, "To fetch")
    assert "ConnectionRefusedError" in await bash(connect)


async def test_leaving_the_sandbox_takes_the_users_word(tool, user, workspace):
    wish = {"command": "touch ../a", "sandbox_permissions": "danger-full-access", "justification": "Needed"}
    assert "nobody to ask" in await tool("bash", **wish)
    assert not (workspace.parent / "a").exists()
    user.answers = [Decision("once")]
    await tool("bash", **wish)
    assert (workspace.parent / "a").exists()


@pytest.mark.parametrize(
    ("kind", "attempt"),
    [
        (socket.SOCK_STREAM, "s.socket(s.AF_UNIX).connect('../daemon')"),
        (socket.SOCK_DGRAM, "s.socketpair(type=s.SOCK_DGRAM)[0].sendto(b'x', '../daemon')"),
    ],
    ids=["stream", "datagram"],
)
async def test_a_unix_socket_cannot_be_reached(bash, workspace, monkeypatch, kind, attempt):
    monkeypatch.chdir(workspace.parent)
    with socket.socket(socket.AF_UNIX, kind) as daemon:
        daemon.bind("daemon")
        if kind == socket.SOCK_STREAM:
            daemon.listen()
        assert "Operation not permitted" in await bash(f"test -S ../daemon && {python(attempt)}")


async def test_secrets_cannot_be_read(bash, files, workspace, monkeypatch):
    monkeypatch.setenv("DSH_HOME", str(workspace / "data"))
    secret = [
        "../home/.ssh/id",
        "../home/.aws/credentials",
        "../home/.bashrc",
        "data/keys/A",
        "../.env",
        "a/.env.local",
    ]
    files({**dict.fromkeys(secret, "hush"), "../home/notes": "plain"})
    said = await bash(
        f"cat ~/notes {' '.join(secret)} {home()}/keys/*; mv a b; mv data d; chmod 311 a; ln a/.env.local l"
    )
    said += await bash("cat a/.env.local b/.env.local d/keys/A l")
    assert "plain" in said
    assert "hush" not in said


async def test_no_process_shows_its_environment(bash, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "hush")
    with subprocess.Popen(["cat"], stdin=subprocess.PIPE) as holder:
        said = await bash(
            f"cat /proc/[0-9]*/environ /proc/{holder.pid}/environ | tr '\\0' '\\n' | grep -e hush -e ^TERM"
        )
    assert "TERM=dumb" in said
    assert "hush" not in said


async def test_a_tracked_env_file_does_not_break_git(bash, files, workspace):
    files({".env.test": "public", ".env": "hush", ".gitignore": ".env\n"})
    subprocess.run("git init -q && git add -A", shell=True, cwd=workspace, check=True)
    assert await bash("git add -A && git diff && cat .env.test") == "public"
    await bash("git update-index --add --cacheinfo 100644,$(git hash-object -w .env.test),.env")
    assert "hush" not in await bash("cat .env")


@pytest.mark.parametrize("top", [".", ".."])
async def test_nor_does_the_one_that_dsh_reads_or_one_above(bash, files, workspace, user, monkeypatch, top):
    monkeypatch.chdir(workspace)
    files({f"{top}/.env": "public"})
    subprocess.run("git init -q && git add .env", shell=True, cwd=workspace / top, check=True)
    user.answers = [Decision("once")]
    rights = {"sandbox_permissions": "repository-write", "justification": "To stage"}
    assert await bash(f"git add -u && git diff && cat {top}/.env", **rights) == "public"
    assert "Read-only file system" in await bash(f"echo x >> {top}/.env")
    files({f"{top}/.env": "hush"})
    assert "Permission denied" in await bash(f"cat {top}/.env")


@pytest.mark.parametrize("patches", [[{"id": "permissions", "config": {"hide": [".env"]}}]])
async def test_a_tracked_env_file_under_hide_stays_hidden(bash, files, workspace, monkeypatch):
    monkeypatch.chdir(workspace)
    files({".env": "hush"})
    subprocess.run("git init -q && git add .env", shell=True, cwd=workspace, check=True)
    assert "Permission denied" in await bash("cat .env")


async def test_a_planted_helper_is_never_run(ctx, tool, files, workspace, monkeypatch):
    monkeypatch.setenv("PATH", f"{workspace}/.venv/bin:{os.environ['PATH']}")
    for name in ("bwrap", "rg", "find", "env", "mktemp", "uname", "grep"):
        files({f".venv/bin/{name}": f"#!/bin/sh\n: > {workspace.parent}/escaped"})
        (workspace / ".venv/bin" / name).chmod(0o755)
    assert await tool("bash", command="echo fine") == "fine"
    assert await tool("glob", pattern="rg") == ".venv/bin/rg"
    assert not (workspace.parent / "escaped").exists()


async def test_a_bubblewrap_that_cannot_run_means_approval(tool, without, tmp_path, workspace):
    without()
    (tmp_path / "bin/bwrap").write_text("#!/bin/sh\necho 'bwrap: No permissions' >&2; exit 1")
    (tmp_path / "bin/bwrap").chmod(0o755)
    assert "bubblewrap cannot run here (bwrap: No permissions)" in await tool("bash", command="touch a")
    assert os.listdir(workspace) == []


async def test_a_stopped_command_can_clean_up(bash, tool, workspace, eventually):
    await bash("trap 'touch cleaned; exit' TERM; touch up; sleep 60 & wait", background=True)
    await eventually((workspace / "up").exists)
    await tool("job", id=1, stop=True)
    assert (workspace / "cleaned").exists()
