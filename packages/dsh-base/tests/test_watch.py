import asyncio
from pathlib import Path

import anyio
import dsh_llm_echo
import pytest
from cordis.loader import RELOADED
from dsh_agent import TurnStoppedError
from dsh_base import Harness
from dsh_testkit import ScriptedAdapter, call

ECHO = Path(dsh_llm_echo.__file__).read_text()
LOCAL = "- insert: [{id: llm-echo, name: ./echo.py, config: {prefix: '%s'}}]"


@pytest.fixture
def patch(dsh_home, tmp_path):
    (tmp_path / "echo.py").write_text(ECHO)
    (tmp_path / "p.yml").write_text(LOCAL % "One: ")
    return tmp_path / "p.yml"


async def test_edits_to_echos_prefix_and_source_reach_a_running_agent(patch):
    async with Harness([patch], watch=True) as harness:
        reloads = asyncio.Queue()
        harness.ctx.on(RELOADED, reloads.put_nowait)
        agent = await harness.agent("echo")
        assert (await agent.run("Hi")).text == "One: Hi"
        with anyio.fail_after(20):
            patch.write_text(LOCAL % "Two: ")
            assert (await reloads.get(), (await agent.run("Hi")).text) == (["llm-echo"], "Two: Hi")
            patch.with_name("echo.py").write_text(ECHO.replace("+ said", "+ said.upper()"))
            assert (await reloads.get(), (await agent.run("Hi")).text) == (["llm-echo"], "Two: HI")


async def test_a_stream_in_flight_finishes_on_its_adapter_and_a_new_one_waits_for_the_next(patch):
    slow = ECHO.replace("yield TextDelta(0, word)", "yield TextDelta(0, word); await asyncio.sleep(0.05)")
    patch.with_name("echo.py").write_text(f"import asyncio\n{slow}    return lambda: asyncio.sleep(0.05)\n")
    async with Harness([patch]) as harness:
        stream = (await harness.agent("echo")).stream("a b c d")
        while (await anext(stream)).type != "text-delta":
            pass
        patch.write_text(LOCAL % "Two: ")
        reloading = asyncio.create_task(harness.ctx.loader.reload())
        while "echo" in harness.llm.providers:
            await anyio.sleep(0)
        assert (await harness.llm.generate("echo", "Hi")).text == "Two: Hi"
        await reloading
        async for _ in stream:
            pass
    assert stream.result.text == "One: a b c d"


async def test_an_agent_outlives_a_reload_of_the_rows_under_it(patch):
    async def wait() -> None:
        started.set()
        await anyio.sleep_forever()

    started, model = anyio.Event(), ScriptedAdapter(call("wait"), "Back")
    async with Harness([patch]) as harness:
        harness.ctx.inject(["llm"], lambda ctx: ctx.llm.register_adapter(["test"], model))
        await harness.ctx.settled()
        agent = await harness.agent("test", tools=[wait])
        turn = asyncio.create_task(agent.run("Go"))
        await started.wait()
        patch.write_text(
            "- {id: system-prompt, config: {persona: New.}}\n- {id: session-store, config: {}}\n- {id: tools, inject: [llm]}"
        )
        assert await harness.ctx.loader.reload() == ["llm-echo", "session-store", "system-prompt", "tools"]
        with pytest.raises(TurnStoppedError):
            await turn
        assert (await agent.run("Again")).text == "Back"
    request = model.requests[-1]
    assert (request.system, [tool.name for tool in request.tools], len(request.messages)) == ("New.", ["wait"], 4)
