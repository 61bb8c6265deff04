import pytest
from cordis.loader import boot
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
async def tool(dsh_home, workspace):
    """Have a model call a tool in the workspace, and return what it is told."""
    async with boot("workspace") as ctx:
        model = ScriptedAdapter()
        ctx.llm.register_adapter(["test"], model)

        async def tool(name, **arguments):
            model.add(call(name, **arguments), "Done")
            await (await ctx.agents.create("test", workspace=workspace)).run("Go")
            return model.requests[-1].messages[-1].content[0].text

        yield tool
