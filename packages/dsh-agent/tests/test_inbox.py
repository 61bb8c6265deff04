import anyio
import pytest
from dsh_agent import TURN_ENDED, TURN_STOPPING, AgentError, TurnStoppedError, function_tool
from dsh_llm import Finish, LlmError, TextDelta
from dsh_testkit import call


def texts(messages):
    return [message.content[0].text if message.content[0].type != "tool-call" else "call" for message in messages]


def saying(text, *, first):
    async def reply(options):
        first()
        yield TextDelta(0, text)
        yield Finish()

    return reply


async def test_a_steer_joins_the_next_step_after_all_results(make, model):
    def work() -> str:
        return "worked"

    async def steer() -> str:
        agent.steer("Also this")
        return "steered"

    model.add([call("steer"), call("work")], "Done")
    agent = await make(tools=[steer, work])
    assert (await agent.run("Go")).steps == 2
    assert texts(model.requests[1].messages) == ["Go", "call", "steered", "worked", "Also this"]


async def test_a_steer_during_the_last_answer_prolongs_the_turn_and_an_injection_does_not(make, model):
    model.add(saying("a", first=lambda: agent.steer("wait")), saying("b", first=lambda: agent.inject("fyi")), "c")
    agent = await make()
    assert (await agent.run("1")).text == "b"
    await agent.run("2")
    assert texts(model.requests[2].messages) == ["1", "a", "wait", "b", "fyi", "2"]


async def test_a_steer_wakes_an_idle_agent_and_follow_ups_take_a_turn_each(make, model):
    model.add("a", "b", "c")
    agent = await make()
    first, joined, second, third = agent.steer("1"), agent.steer("1b"), agent.followup("2"), agent.followup("3")
    assert (joined, agent.busy) == (first, True)
    await agent.idle()
    assert [(await turn).text for turn in (first, second, third)] == ["a", "b", "c"]
    assert texts(agent.session.derive_messages()) == ["1", "1b", "a", "2", "b", "3", "c"]


async def test_cancel_drops_follow_ups_keeps_a_steer_and_leaves_later_input_alone(make, model):
    turns = []

    async def interrupted(options):
        turns.extend([agent.steer("steer"), agent.followup("dropped")])
        agent.cancel()
        turns.append(agent.steer("afterwards"))
        yield await anyio.sleep_forever()

    model.add(interrupted, "Fine")
    agent = await make()
    with pytest.raises(TurnStoppedError):
        await agent.run("Go")
    with pytest.raises(TurnStoppedError, match="cancelled"):
        await turns[1]
    assert (await turns[2]).text == "Fine"
    assert texts(agent.session.derive_messages()) == ["Go", "steer", "afterwards", "Fine"]
    assert not (await make(session=agent.session.id)).session.transcript.queued


async def test_a_turn_cancelled_before_it_starts_logs_nothing(ctx, make, model):
    agent = await make()
    turn = agent.followup("Never mind")
    agent.cancel()
    with pytest.raises(TurnStoppedError):
        await turn
    assert (model.requests, await ctx.sessions.list()) == ([], [])


async def test_a_cancel_goes_through_turn_stopping_with_its_reason(make, model):
    async def stop() -> None:
        agent.cancel()
        await anyio.sleep_forever()

    heard = []
    model.add(call("stop"))
    agent = await make(tools=[stop])
    agent.ctx.on(TURN_STOPPING, lambda agent, goes_on: heard.append((goes_on, agent.turn.stop.reason)))
    with pytest.raises(TurnStoppedError):
        await agent.run("Go")
    assert heard == [(False, "aborted")]


async def test_a_listener_that_keeps_steering_still_meets_the_step_cap(start, model):
    model.add(*"abcdef")
    async with start({"id": "agent-limits", "config": {"max_steps": 3}}) as ctx:
        agent = await ctx.agents.create("test")
        ctx.on(TURN_STOPPING, lambda agent, goes_on: None if goes_on else agent.steer("More", source="nag") and None)
        with pytest.raises(TurnStoppedError, match="limit of 3 steps"):
            await agent.run("Go")
    assert len(model.requests) == 3


async def test_a_background_turn_that_cannot_start_is_reported(make, model):
    model.add("a")
    agent, ended = await make(), []
    await agent.run("Hi")
    other = await make(session=agent.session.id)
    other.ctx.on(TURN_ENDED, lambda agent, turn: ended.append(turn.error))
    async with agent.session.writing():
        other.followup("Me too")
        await other.idle()
    assert [(type(error), error.code) for error in ended] == [(AgentError, "SESSION_BUSY")]


async def test_a_note_is_logged_before_the_prompt_and_again_only_when_it_changes(ctx, make, model):
    notes = iter(["rule one", "rule one", "rule two", None, None])

    async def rules(agent):
        return next(notes)

    ctx.system_prompt.note("rules", rules)
    model.add(*"abcde")
    agent = await make()
    for prompt in "12345":
        await agent.run(prompt)
    assert texts(agent.session.derive_messages()) == [
        *("rule one", "1", "a", "2", "b", "rule two", "3", "c"),
        *("The earlier note on rules no longer applies.", "4", "d", "5", "e"),
    ]
    assert agent.session.info.title == "1"


async def test_a_note_that_fails_does_not_lose_the_prompt(ctx, make):
    async def broken(agent):
        raise OSError("no disk")

    ctx.system_prompt.note("rules", broken)
    agent = await make(tools=[function_tool(lambda: None, name="x")])
    with pytest.raises(OSError, match="no disk"):
        await agent.run("Precious")
    assert texts(agent.session.derive_messages()) == ["Precious"]


async def test_resume_goes_on_with_no_new_message_unless_half_an_answer_is_last(make, model):
    async def half(options):
        yield TextDelta(0, "Ha")
        agent.cancel()
        await anyio.sleep_forever()

    model.add(LlmError("No funds.", "QUOTA"), half, "Whole")
    agent = await make()
    with pytest.raises(AgentError, match="no history"):
        agent.resume()
    with pytest.raises(LlmError):
        await agent.run("Go")
    with pytest.raises(TurnStoppedError):
        await agent.resume()
    assert (await agent.resume()).text == "Whole"
    assert [texts(request.messages)[-1][:20] for request in model.requests] == ["Go", "Go", "You were interrupted"]
