import anyio
import pytest
from dsh_agent import APPROVAL, TOOL_EXECUTE, Decision, ToolError, TurnStoppedError
from dsh_llm import BlockEnd, Finish, LlmAdapter, LlmError, TextBlock, Usage, UsageChunk
from dsh_testkit import ScriptedAdapter, call


class Acting(LlmAdapter):
    """Does what `parts` says for the last prompt, then repeats the results."""

    def __init__(self, **parts):
        self.parts, self.requests = parts, []

    async def stream(self, options):
        self.requests.append(options)
        last = options.messages[-1].content[0]
        blocks = self.parts.get(last.text, []) if last.type == "text" else []
        blocks = await blocks() if callable(blocks) else blocks
        for index, block in enumerate(blocks or [TextBlock(f"<{last.text}>")]):
            yield BlockEnd(index, block)
        yield UsageChunk(Usage(10, 1))
        yield Finish()


@pytest.fixture
def cast(tmp_path):
    async def cast(ctx, adapter, **options):
        ctx.llm.register_adapter(["act"], adapter)
        return await ctx.agents.create("act/m", workspace=tmp_path, **options)

    return cast


async def test_children_run_at_once_in_linked_sessions_and_count_as_the_parents(ctx, cast):
    arrived, both = [], anyio.Event()

    async def meet():
        arrived.append(True)
        if len(arrived) == 2:
            both.set()
        await both.wait()

    model = Acting(go=[call("subagent", task="one", title="First"), call("subagent", task="two")], one=meet, two=meet)
    agent = await cast(ctx, model)
    with anyio.fail_after(30):
        result = await agent.run("go")
    assert [m.content[0].text for m in model.requests[-1].messages[2:]] == ["<one>", "<two>"]
    assert (result.usage, result.steps) == (Usage(40, 4), 2)
    assert {info.title for info in await ctx.sessions.list(parent=result.session_id)} == {"First", "two"}
    assert [info.id for info in await ctx.sessions.list()] == [result.session_id]


@pytest.mark.parametrize("fork", [False, True])
async def test_only_a_forked_child_sees_the_earlier_turns(ctx, cast, fork):
    model = Acting(go=[call("subagent", task="task", fork=fork)])
    agent = await cast(ctx, model)
    await agent.run("earlier")
    assert (await agent.run("go")).usage == Usage(30, 3)
    assert [m.text for m in model.requests[2].messages[:-2]] == (["earlier", "<earlier>"] if fork else [])


async def test_a_child_has_its_parents_tools_and_guards_and_shows_progress(ctx, cast):
    def erase() -> str:
        return "erased"

    def guard(call, next):
        if call.name == "erase":
            raise ToolError("Forbidden.")
        return next()

    agent = await cast(ctx, Acting(go=[call("subagent", task="try")], **{"try": [call("erase")]}), tools=[erase])
    agent.ctx.on(TOOL_EXECUTE, guard)
    stream = agent.stream("go")
    events = [event async for event in stream if event.type.startswith("subagent/")]
    assert stream.result.text == "<<Error: Forbidden.>>"
    assert [(e.type, e.data.get("tool") or e.data.get("reason")) for e in events] == [
        ("subagent/start", None),
        ("subagent/progress", "erase"),
        ("subagent/end", "completed"),
    ]


async def test_depth_is_capped_and_an_agent_with_no_workspace_has_no_children(ctx, cast):
    model = Acting(go=[call("subagent", task="go")])
    result = await (await cast(ctx, model)).run("go")
    assert result.text.startswith("<<<<Error: There is no tool 'subagent'")
    await (await ctx.agents.create("act/m")).run("alone")
    assert model.requests[-1].tools == ()


async def test_children_cannot_outspend_the_parents_limit(start, cast):
    model = Acting(go=[call("subagent", task="go") for _ in range(30)])
    async with start({"id": "agent-limits", "config": {"max_steps": 5}}) as ctx:
        with pytest.raises(TurnStoppedError, match="limit of 5 steps"):
            await (await cast(ctx, model)).run("go")
    assert len(model.requests) < 50


async def test_cancelling_the_parent_stops_the_child(ctx, cast):
    async def hang():
        agent.cancel()
        await anyio.sleep_forever()

    agent = await cast(ctx, Acting(go=[call("subagent", task="hang")], hang=hang))
    with pytest.raises(TurnStoppedError):
        await agent.run("go")
    (child,) = await ctx.sessions.list(parent=agent.session.id)
    assert (await (await ctx.sessions.open(child.id)).events())[-1].data["reason"] == "aborted"


async def test_another_provider_needs_approval_and_its_failure_goes_to_the_parent(ctx, cast):
    other = ScriptedAdapter("From afar", LlmError("No funds.", "QUOTA"))
    ctx.llm.register_adapter(["other"], other)
    model = Acting(far=[call("subagent", task="x", model="other")], near=[call("subagent", task="x", model="act/b")])
    agent = await cast(ctx, model)
    await agent.run("near")
    assert model.requests[1].model == "b"
    assert ("nobody to ask" in (await agent.run("far")).text, other.requests) == (True, [])
    agent.ctx.on(APPROVAL, lambda agent, approval: Decision("once"))
    assert [(await agent.run("far")).text for _ in "ab"] == ["<From afar>", "<Error: The subagent failed: No funds.>"]
