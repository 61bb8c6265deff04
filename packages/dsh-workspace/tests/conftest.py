"""Tests of behaviour reach a machine only through `world`, so they run unchanged on other providers.

A pytest plugin that has the fixture `other_world`, a list of patches, moves them there. That machine must
share this one's files and processes, as an SSH server on loopback does.
"""

import os
import shutil
import subprocess
from dataclasses import dataclass, field

import anyio
import pytest
from cordis.loader import boot
from dsh_agent import APPROVAL, Decision
from dsh_testkit import ScriptedAdapter, call


@pytest.fixture
def workspace(tmp_path):
    (tmp_path / "work").mkdir()
    return tmp_path / "work"


@pytest.fixture
def files(workspace):
    def write(contents):
        for name, data in contents.items():
            (workspace / name).parent.mkdir(parents=True, exist_ok=True)
            (workspace / name).write_bytes(data if isinstance(data, bytes) else data.encode())

    return write


@pytest.fixture
def user_home(tmp_path, monkeypatch):
    (tmp_path / "home").mkdir()
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def world(request, dsh_home, user_home):
    try:
        return request.getfixturevalue("other_world")
    except pytest.FixtureLookupError:
        return []


@pytest.fixture
def patches():
    """For a test to override."""
    return []


@pytest.fixture
def without(tmp_path, monkeypatch):
    """Leave only a few programs on PATH, and among them neither bubblewrap nor ripgrep."""
    folder = tmp_path / "bin"
    folder.mkdir()
    for name in ("sh", "bash", "sleep", "touch"):
        (folder / name).symlink_to(shutil.which(name))
    return lambda: monkeypatch.setenv("PATH", str(folder))


@dataclass
class User:
    """Gives `answers` in order, and is away once they run out."""

    answers: list = field(default_factory=list)
    asked: list = field(default_factory=list)
    trusts_commands: bool = True
    """Allows what is asked only for lack of a sandbox, so that the tests pass with one and without."""

    def __call__(self, agent, approval):
        if self.trusts_commands and approval.reason.startswith(("There is no sandbox", "This would be typed")):
            return Decision("once")
        self.asked.append(approval)
        return self.answers.pop(0) if self.answers else None


@pytest.fixture
def user():
    return User()


@pytest.fixture
def model():
    return ScriptedAdapter()


@pytest.fixture
async def ctx(world, patches, user, model):
    async with boot("workspace", patches=[*world, *patches]) as ctx:
        ctx.llm.register_adapter(["test"], model)
        ctx.on(APPROVAL, user)
        yield ctx


@pytest.fixture
async def agent(ctx, workspace):
    return await ctx.agents.create("test", workspace=workspace)


@pytest.fixture
def tool(agent, model):
    """Have a model call a tool in the workspace, and return what it is told."""

    async def tool(name, /, **arguments):
        model.add(asked := call(name, **arguments), "Done")
        with anyio.fail_after(120):
            await agent.run("Go")
        blocks = (block for message in reversed(model.requests[-1].messages) for block in message.content)
        result = next(block for block in blocks if block.type == "tool-result" and block.tool_call_id == asked.id)
        return getattr(result.content[0], "text", result.content[0])

    return tool


@pytest.fixture
def eventually():
    async def eventually(condition):
        with anyio.fail_after(30):
            while not condition():
                await anyio.sleep(0.02)

    return eventually


class Sleepers:
    """Processes that a test can find again, whatever namespace they are in."""

    def __init__(self):
        self.command = f"sleep 90.{int.from_bytes(os.urandom(4))}"

    def __len__(self):
        if not os.path.isdir("/proc/self"):
            return subprocess.check_output(["ps", "-Ao", "args="], text=True).splitlines().count(self.command)
        return sum(self._runs(pid) for pid in filter(str.isdigit, os.listdir("/proc")))

    def _runs(self, pid):
        try:
            with open(f"/proc/{pid}/cmdline", "rb") as file:
                return file.read().split(b"\0")[:-1] == self.command.encode().split()
        except OSError:
            return False


@pytest.fixture
def sleepers():
    return Sleepers()
