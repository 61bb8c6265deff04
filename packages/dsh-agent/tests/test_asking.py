import anyio
import pytest
from dsh_agent import (
    APPROVAL,
    QUESTION,
    AgentError,
    Command,
    Decision,
    Outcome,
    ToolCall,
    TurnStoppedError,
    approve,
    ask_user,
)
from dsh_testkit import call


async def launch(call: ToolCall, what: str) -> str:
    await approve(call, reason="It is loud.", subject=what, kind="command")
    return "launched"


async def ask(call: ToolCall) -> str:
    return await ask_user(call, "Which?", ["a", "b"])


async def outcomes(agent):
    return [event.data["outcome"] for event in await agent.session.events() if event.type == "approval/decided"]


async def test_once_session_and_refusal_each_cover_what_they_say(make, model):
    decisions = iter([Decision("once"), Decision("session"), Decision("refused", "Too late at night.")])
    model.add(*[call("launch", what=what) for what in "aaab"], "Done")
    agent = await make(tools=[launch])
    agent.ctx.on(APPROVAL, lambda agent, approval: next(decisions))
    await agent.run("Go")
    assert await outcomes(agent) == ["once", "session", "remembered", "refused"]
    assert model.requests[-1].messages[-1].content[0].text.endswith("They said: Too late at night.")


async def test_with_nobody_to_ask_the_answer_is_no(make, model):
    model.add([call("launch", what="a"), call("ask")], "Done")
    agent = await make(tools=[launch, ask])
    await agent.run("Go")
    assert all("nobody to ask" in message.content[0].text for message in model.requests[1].messages[-2:])
    assert await outcomes(agent) == ["unavailable"]


async def test_a_question_and_its_answer_are_logged(make, model):
    model.add(call("ask"), "Done")
    agent = await make(tools=[ask])
    agent.ctx.on(QUESTION, lambda agent, question: question.options[1])
    await agent.run("Go")
    asked, answered = [event.data for event in await agent.session.events() if event.type.startswith("question/")]
    assert (asked["text"], answered) == ("Which?", {"id": asked["id"], "answer": "b"})
    assert model.requests[1].messages[-1].content[0].text == "b"


async def test_a_cancel_while_asking_is_logged(make, model):
    async def away(agent, approval):
        agent.cancel()
        await anyio.sleep_forever()

    model.add(call("launch", what="a"))
    agent = await make(tools=[launch])
    agent.ctx.on(APPROVAL, away)
    with pytest.raises(TurnStoppedError):
        await agent.run("Go")
    assert await outcomes(agent) == ["cancelled"]


async def test_a_slash_command_runs_a_typo_is_named_and_a_path_is_a_prompt(ctx, make):
    async def shout(agent, rest):
        return Outcome(text=rest.upper())

    ctx.commands.register(Command("shout", "Say it loudly.", shout))
    agent = await make()
    assert await ctx.commands.run(agent, " /Shout two\nlines ") == Outcome(text="TWO\nLINES")
    assert await ctx.commands.run(agent, "/etc/hosts is what?") == Outcome(prompt="/etc/hosts is what?")
    with pytest.raises(AgentError, match="Did you mean 'shout'"):
        await ctx.commands.run(agent, "/shuot")
