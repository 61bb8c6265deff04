from contextlib import asynccontextmanager

import pytest
from cordis.loader import boot
from dsh_testkit import ScriptedAdapter


@pytest.fixture
def model():
    return ScriptedAdapter()


@pytest.fixture
def start(dsh_home, model):
    """Boot the agent bundle with the scripted model as the route "test"."""

    @asynccontextmanager
    async def start(*patches):
        quick = [{"id": "llm", "config": {"retry": {"initial_delay": 0.001}}}, {"id": "adapters", "disabled": True}]
        async with boot("agent", patches=[*quick, *patches]) as ctx:
            ctx.llm.register_adapter(["test"], model)
            yield ctx

    return start


@pytest.fixture
async def ctx(start):
    async with start() as root:
        yield root


@pytest.fixture
def make(ctx):
    return lambda **options: ctx.agents.create("test/m", **options)
