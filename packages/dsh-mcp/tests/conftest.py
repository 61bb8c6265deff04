import json
import sys
from contextlib import asynccontextmanager
from pathlib import Path

import pytest
from click.testing import CliRunner
from cordis.loader import boot
from dsh_mcp.command import mcp
from dsh_testkit import ScriptedAdapter, call


class Rig:
    def __init__(self, ctx, model):
        self.ctx, self.model = ctx, model

    async def agent(self, **options):
        return await self.ctx.agents.create("test/m", **options)

    async def offered(self, agent):
        """The MCP tools in the first request of a turn."""
        self.model.add("ok")
        await agent.run("Go")
        return [tool.name for tool in self.model.requests[-1].tools if tool.name.startswith("mcp__")]

    async def use(self, agent, tool, /, **arguments):
        """The result, as the model gets it."""
        self.model.add(call(f"mcp__{tool}", **arguments), "ok")
        await agent.run("Go")
        return self.model.requests[-1].messages[-1].content[0]

    async def facts(self, agent):
        return json.loads((await self.use(agent, "s__facts")).text)


@pytest.fixture
def server():
    script = str(Path(__file__).with_name("server.py"))
    return lambda *args, **more: {"command": sys.executable, "args": ["-S", script, *map(str, args)], **more}


@pytest.fixture
def start(dsh_home):
    @asynccontextmanager
    async def start(wait_seconds=60, **servers):
        config = {"id": "mcp", "config": {"servers": servers, "wait_seconds": wait_seconds}}
        async with boot("base", patches=[config, {"id": "adapters", "disabled": True}]) as ctx:
            ctx.llm.register_adapter(["test"], model := ScriptedAdapter())
            yield Rig(ctx, model)

    return start


@pytest.fixture
def dsh_mcp(dsh_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    return lambda *args, **options: CliRunner().invoke(mcp, list(map(str, args)), catch_exceptions=False, **options)
