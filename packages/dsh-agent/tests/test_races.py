import asyncio

import anyio
import pytest
from dsh_agent import SESSION_EVENT, AgentError, ToolCall, TurnStoppedError
from dsh_llm import Finish, TextDelta
from dsh_testkit import call


def texts(agent):
    return [message.text for message in agent.session.derive_messages()]


async def test_a_follow_up_cancelled_between_turns_never_comes_back(make, model):
    turns = []

    async def first(options):
        turns.append(agent.followup("Never mind"))
        yield TextDelta(0, "a")
        yield Finish()

    model.add(first, "b")
    agent = await make()
    await agent.run("1")
    turns[0].cancel()
    await agent.aclose()
    resumed = await make(session=agent.session.id)
    await resumed.run("2")
    assert texts(resumed) == ["1", "a", "2", "b"]


async def test_a_steer_for_a_turn_that_never_began_goes_before_the_next_prompt(make, model):
    model.add("a")
    agent = await make()
    agent.followup("Never mind")
    agent.steer("Older")
    agent.cancel()
    await agent.idle()
    await agent.run("Newer")
    assert texts(agent) == ["Older", "Newer", "a"]


async def test_a_reader_that_asyncio_cancels_does_not_break_the_running_turn(ctx, make, model):
    async def peek() -> str:
        agent.session.append("plugin/fact")
        reading = asyncio.create_task(ctx.sessions.read(agent.session.id))
        await asyncio.sleep(0)
        reading.cancel()
        await asyncio.wait([reading])
        return "ok"

    model.add(call("peek"), "Done")
    agent = await make(tools=[peek])
    assert (await agent.run("Go")).text == "Done"
    assert len((await ctx.sessions.read(agent.session.id)).records) == agent.session.length


@pytest.mark.parametrize("ticks", range(1, 4))
async def test_a_writer_that_asyncio_cancels_leaves_no_claim(ctx, start, make, model, ticks):
    async def write():
        async with agent.session.writing():
            await anyio.sleep_forever()

    model.add("a", "b")
    agent = await make()
    await agent.run("1")
    writing = asyncio.create_task(write())
    for _ in range(ticks):
        await asyncio.sleep(0)
    writing.cancel()
    await asyncio.wait([writing])
    await ctx.sessions.list()
    async with start() as other:
        assert (await (await other.agents.create(session=agent.session.id)).run("2")).text == "b"


async def test_a_session_that_outlives_its_store_says_so_every_time(start, model):
    model.add("a")
    async with start() as ctx:
        agent = await ctx.agents.create("test/m")
        await agent.run("1")
    for _ in range(2):
        with pytest.raises(AgentError, match="closed"):
            async with agent.session.writing():
                pass
    with pytest.raises(AgentError, match="closed"):
        await agent.session.events()


async def test_an_agent_can_be_driven_from_callbacks_of_the_event_loop(make, model):
    async def hang(options):
        loop.call_soon(agent.steer, "also")
        loop.call_soon(agent.cancel)
        loop.call_soon(agent.followup, "2")
        yield await anyio.sleep_forever()

    loop = asyncio.get_running_loop()
    model.add(hang, "b")
    agent = await make()
    with pytest.raises(TurnStoppedError):
        await agent.run("1")
    await agent.idle()
    assert texts(agent) == ["1", "also", "2", "b"]


async def test_a_tool_can_close_its_own_agent(make, model):
    async def leave(call: ToolCall) -> None:
        await call.agent.aclose()

    model.add(call("leave"))
    agent = await make(tools=[leave])
    with pytest.raises(TurnStoppedError):
        await agent.run("Go")


@pytest.mark.parametrize("moment", ["turn/start", "step/start", "assistant/message", "tool/call"])
async def test_nothing_goes_ahead_once_cancel_has_returned(make, model, moment):
    async def act() -> None:
        acted.append(True)

    acted = []
    model.add(call("act"), "Done")
    agent = await make(tools=[act])
    agent.ctx.on(SESSION_EVENT, lambda _, event: event.type == moment and agent.cancel())
    with pytest.raises(TurnStoppedError):
        await agent.run("Go")
    assert (acted, len(model.requests)) == ([], 0 if moment.endswith("start") else 1)


async def test_a_harness_that_ends_during_a_subagent_asks_nothing_more(start, model, tmp_path):
    async def hang(options):
        reached.set()
        yield await anyio.sleep_forever()

    reached = anyio.Event()
    model.add(call("subagent", task="Work"), hang, "Too late")
    async with start() as ctx:
        turn = (await ctx.agents.create("test/m", workspace=tmp_path)).followup("Go")
        await reached.wait()
    with pytest.raises(TurnStoppedError):
        await turn
    assert len(model.requests) == 2
