import asyncio
import threading

import anyio
import pytest
from dsh_agent import TurnStoppedError, function_tool
from dsh_testkit import call


def results(agent):
    blocks = (block for message in agent.session.derive_messages() for block in message.content)
    return [block.text for block in blocks if block.type == "tool-result"]


async def test_safe_calls_overlap_and_are_logged_in_the_models_order(make, model):
    done, order = [anyio.Event() for _ in range(4)], []

    async def look(n: int) -> int:
        if n < 2:
            await done[n + 1].wait()  # So they end in reverse.
        order.append(n)
        done[n].set()
        return n

    async def change() -> str:
        order.append("change")
        return "changed"

    model.add([call("look", n=0), call("look", n=1), call("look", n=2), call("change"), call("look", n=3)], "Done")
    agent = await make(tools=[function_tool(look, parallel=True), change])
    with anyio.fail_after(30):
        await agent.run("Go")
    assert (order, results(agent)) == ([2, 1, 0, "change", 3], ["0", "1", "2", "changed", "3"])


async def test_at_most_ten_run_at_once(make, model):
    running, full = [], anyio.Event()

    async def look(n: int) -> int:
        running.append(n)
        if len(running) == 10:
            full.set()
        await full.wait()
        await anyio.sleep(0.01)
        count = len(running)
        running.remove(n)
        return count

    model.add([call("look", n=n) for n in range(25)], "Done")
    agent = await make(tools=[function_tool(look, parallel=True)])
    await agent.run("Go")
    assert max(map(int, results(agent))) == 10


async def test_a_cancel_keeps_a_result_that_waited_for_an_earlier_call(make, model):
    async def look(n: int) -> str:
        if n == 0:
            await anyio.sleep_forever()
        asyncio.get_running_loop().call_soon(agent.cancel)
        return "found"

    model.add([call("look", n=0), call("look", n=1)])
    agent = await make(tools=[function_tool(look, parallel=True)])
    with pytest.raises(TurnStoppedError):
        await agent.run("Go")
    unknown, found = results(agent)
    assert ("outcome is unknown" in unknown, found) == (True, "found")


async def test_blocking_tools_stall_no_other_agent_however_many_there_are(make, model):
    barrier = threading.Barrier(60, timeout=30)

    def block() -> str:
        barrier.wait()
        return "met"

    model.add(*[call("block")] * 60, *["Done"] * 60)
    agents = [await make(tools=[block]) for _ in range(60)]
    await asyncio.gather(*(agent.run("Go") for agent in agents))
    assert {result for agent in agents for result in results(agent)} == {"met"}


async def test_a_cancelled_future_inside_a_tool_is_an_error_for_the_model(make, model):
    async def wait() -> None:
        future = asyncio.Future()
        future.cancel()
        await future

    model.add(call("wait"), "Noted")
    agent = await make(tools=[wait])
    assert (await agent.run("Go")).text == "Noted"
    assert "was cancelled" in results(agent)[0]
