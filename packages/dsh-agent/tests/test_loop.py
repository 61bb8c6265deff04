import asyncio
from dataclasses import replace

import anyio
import pytest
from dsh_agent import AGENT_REQUEST, AgentError, RunResult, TurnStoppedError
from dsh_llm import (
    STREAM,
    Finish,
    FinishReason,
    LlmError,
    Message,
    ProviderInfo,
    ReasoningBlock,
    TextDelta,
    ToolCallDelta,
    Usage,
    UsageChunk,
)
from dsh_testkit import call


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def hangs(options):
    yield TextDelta(0, "So far")
    yield ToolCallDelta(1, "c", "add", '{"a"')
    await anyio.sleep_forever()


async def test_a_step_is_one_request_however_many_tools_it_calls(make, model):
    first, second = call("add", a=2, b=3), call("add", a=1, b=1)
    model.add(["Let me see.", first, second, Usage(10, 5)], ["5 and 2", Usage(20, 1)])
    agent = await make(tools=[add])
    result = await agent.run("Sums?")
    assert result == RunResult("5 and 2", Usage(30, 6), agent.session.id, steps=2)
    assert model.requests[1].messages[2:] == (Message.tool_result(first.id, "5"), Message.tool_result(second.id, "2"))
    events = await agent.session.events()
    assert [event.seq for event in events] == list(range(len(events)))
    assert [event.type for event in events] == [
        *("turn/start", "user/message"),
        *(
            "step/start",
            "request/header",
            "assistant/message",
            "tool/call",
            "tool/result",
            "tool/call",
            "tool/result",
            "step/end",
        ),
        *("step/start", "assistant/message", "step/end", "turn/end"),
    ]
    assert (await agent.ctx.sessions.open(agent.session.id)).derive_messages()[:-1] == model.requests[1].messages


async def test_stream_yields_deltas_and_log_events_in_order(make, model):
    model.add([ReasoningBlock("hm"), call("add", a=1, b=2)], "Three")
    stream = (await make(tools=[add])).stream("Sum?")
    kinds = [event.type async for event in stream]
    wanted = ["turn/start", "reasoning-delta", "tool-call-delta", "tool/call", "tool/result", "text-delta", "turn/end"]
    assert [kind for kind in kinds if kind in wanted] == wanted
    assert stream.result.text == "Three"


async def test_turns_of_one_agent_wait_for_each_other(make, model):
    model.add("one", "two")
    agent = await make()
    results = await asyncio.gather(agent.run("1"), agent.run("2"))
    assert [result.text for result in results] == ["one", "two"]
    assert [message.text for message in agent.session.derive_messages()] == ["1", "one", "2", "two"]


async def test_a_failure_ends_the_turn_but_not_the_agent(make, model):
    model.add(LlmError("No funds.", "QUOTA"), "Fine")
    agent = await make()
    with pytest.raises(LlmError, match="No funds"):
        await agent.run("One")
    end = (await agent.session.events())[-1]
    assert (end.type, end.data["reason"], end.data["code"]) == ("turn/end", "error", "QUOTA")
    assert (await agent.run("Two")).text == "Fine"


async def test_a_retry_stays_in_its_step_and_doubles_no_text(make, model):
    async def cut(options):
        yield TextDelta(0, "The ans")
        yield UsageChunk(Usage(7))
        raise LlmError("Cut.", "STREAM_CLOSED")

    model.add(cut, ["The answer", Usage(7, 2)])
    agent = await make()
    assert await agent.run("Hi") == RunResult("The answer", Usage(14, 2), agent.session.id, steps=1)
    assert model.requests[0] == model.requests[1]
    assert [message.text for message in agent.session.derive_messages()] == ["Hi", "The answer"]


async def test_a_call_cut_by_the_output_cap_never_runs(make, model):
    async def capped(options):
        yield TextDelta(0, "Adding")
        yield ToolCallDelta(1, "c", "add", '{"a": 1, "b": 2}')
        yield Finish(FinishReason("max-tokens"))

    model.add(capped)
    agent = await make(tools=[add])
    with pytest.raises(TurnStoppedError) as caught:
        await agent.run("Hi")
    assert (caught.value.reason, caught.value.result.text) == ("max-tokens", "Adding")
    assert "tool/call" not in [event.type for event in await agent.session.events()]


async def test_the_step_cap_stops_a_turn_and_says_so(start, model):
    model.add(*[call("add", a=1, b=1)] * 5)
    async with start({"id": "agent-limits", "config": {"max_steps": 3}}) as ctx:
        with pytest.raises(TurnStoppedError, match="limit of 3 steps"):
            await (await ctx.agents.create("test", tools=[add])).run("Go")
    assert len(model.requests) == 3


@pytest.mark.parametrize("how", ["cancel", "leave the stream", "timeout", "close"])
async def test_an_interrupted_answer_is_kept_without_its_calls(make, model, how):
    model.add(hangs, "Next")
    agent = await make()
    with anyio.CancelScope() as scope:
        try:
            async with agent.stream("Hi") as stream:
                async for event in stream:
                    if event.type != "tool-call-delta":
                        continue
                    if how == "leave the stream":
                        break
                    await agent.aclose() if how == "close" else (scope if how == "timeout" else agent).cancel()
        except TurnStoppedError as error:
            how = error.reason
    assert how in ("aborted", "leave the stream", "timeout")
    await (await make(session=agent.session.id)).run("Go on")
    assert [(m.text, m.tool_calls) for m in model.requests[1].messages] == [("Hi", []), ("So far", []), ("Go on", [])]


async def test_a_cancel_during_a_tool_answers_every_call(make, model):
    async def slow() -> None:
        agent.cancel()
        await anyio.sleep_forever()

    model.add([call("slow"), call("slow")])
    agent = await make(tools=[slow])
    with pytest.raises(TurnStoppedError):
        await agent.run("Hi")
    errors = [event.data["error"] for event in await agent.session.events() if event.type == "tool/result"]
    assert errors == ["TOOL_OUTCOME_UNKNOWN", "TOOL_NOT_STARTED"]


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (
            lambda o: replace(o, messages=[*o.messages, Message.user("psst")]),
            "message 1 is user .*psst.* absent in the log",
        ),
        (lambda o: replace(o, messages=[Message.user("other")]), "message 0 is user .*other"),
        (lambda o: replace(o, system="psst"), "`system` changed"),
        (lambda o: o.tools[0].parameters.update(description="psst") or o, "`tools` changed"),
    ],
)
async def test_a_request_that_the_log_does_not_derive_is_never_sent(ctx, make, model, change, named):
    def local(a: int) -> None:
        pass

    ctx.on(STREAM, lambda options, next: next(change(options)))
    with pytest.raises(LlmError, match=named) as caught:
        await (await make(tools=[local])).run("Hi")
    assert (caught.value.code, model.requests) == ("UNLOGGED_REQUEST", [])


async def test_what_the_request_hook_changes_is_logged(make, model):
    model.add("a", "b")
    agent = await make(max_tokens=5)
    agent.ctx.on(AGENT_REQUEST, lambda agent, options, next: next(agent, replace(options, temperature=0.5)))
    await agent.run("1"), await agent.run("2")
    (header,) = [event.data["header"] for event in await agent.session.events() if event.type == "request/header"]
    assert (header["temperature"], header["max_tokens"], model.requests[1].temperature) == (0.5, 5, 0.5)


async def test_prompt_sections_go_by_order_and_an_agent_can_shadow_one(ctx, make, model):
    model.add("a", "b")
    ctx.system_prompt.section("late", "Last.", order=200)
    ctx.system_prompt.section("empty", lambda agent: None)
    ctx.system_prompt.section("model", lambda agent: f"You run on {agent.model}.")
    await (await make(system="Be brief.")).run("Hi")
    await (await make()).run("Hi")
    assert model.requests[0].system == "Be brief.\n\nYou run on test/m.\n\nLast."
    assert model.requests[1].system.startswith("You are a careful assistant.")


async def test_only_a_configured_model_or_one_with_a_key_is_the_default(start, model):
    async with start() as ctx:
        with pytest.raises(AgentError, match="No model is chosen"):
            await ctx.agents.create()
        model.describe = lambda provider: ProviderInfo(provider, has_key=True)
        ctx.llm.register_adapter(["another"], model)
        assert (await ctx.agents.create()).model == "another/scripted"
        ctx.llm.register_adapter(["deepseek"], model)
        assert (await ctx.agents.create()).model == "deepseek/scripted"
    async with start({"id": "agent-default-model", "config": {"model": "test/mine"}}) as ctx:
        assert (await ctx.agents.create()).model == "test/mine"


async def test_misuse_is_named(make):
    with pytest.raises(TypeError, match=r"no option 'tool'\. Did you mean 'tools'"):
        await make(tool=[add])
    with pytest.raises(AgentError, match="is not a folder"):
        await make(workspace=__file__)
    async with await make() as agent:
        with pytest.raises(AgentError, match="prompt is empty"):
            await agent.run(" \n")
    with pytest.raises(AgentError, match="closed"):
        await agent.run("Hi")
