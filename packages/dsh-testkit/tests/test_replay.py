import json
from contextlib import suppress

import anyio
import pytest
from cordis.loader import boot
from dsh_agent import (
    APPROVAL,
    QUESTION,
    TURN_STOPPING,
    AgentError,
    Decision,
    Stop,
    ToolCall,
    approve,
    ask_user,
    to_jsonl,
)
from dsh_llm import ImageBlock, LlmError, ReasoningBlock, TextDelta, Usage
from dsh_testkit import ScriptedAdapter, call
from dsh_testkit.replay import ReplayError, replay
from pydantic import BaseModel


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


class Studio:
    def __init__(self, ctx, model, path):
        self.ctx, self.model, self.path = ctx, model, path

    async def agent(self, *tools, **options):
        return await self.ctx.agents.create("test/m", tools=tools, **options)

    async def record(self, agent, *prompts, **options):
        for prompt in prompts:
            with suppress(AgentError, LlmError):
                await agent.run(prompt, **options)
        self.path.write_text("".join(to_jsonl(await self.ctx.sessions.read(agent.session.id))))
        self.model.requests.clear()

    async def failure(self, agent, **options):
        with pytest.raises(ReplayError) as caught:
            await replay(agent, self.path, **options)
        return str(caught.value)


@pytest.fixture
async def studio(dsh_home, tmp_path):
    patches = [
        {"id": "llm", "config": {"retry": {"initial_delay": 0.001}}},
        {"id": "llm-fallback", "config": {"models": ["test/other"]}},
        {"id": "adapters", "disabled": True},
    ]
    async with boot("agent", patches=patches) as ctx:
        ctx.llm.register_adapter(["test"], model := ScriptedAdapter())
        yield Studio(ctx, model, tmp_path / "s.jsonl")
        assert model.requests == []


@pytest.fixture
async def sums(studio):
    first = [ReasoningBlock("Hm."), call("add", a=2, b=3), Usage(7, 1)]
    studio.model.add(LlmError("Busy", "SERVER"), first, "It is 5.", "Bye.")
    await studio.record(await studio.agent(add, system="Be brief."), "2 + 3?", "Thanks")
    return studio


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
async def test_the_same_agent_passes_with_no_model(sums, encoding):
    sorted_keys = "\n".join(json.dumps(json.loads(line), sort_keys=True) for line in sums.path.read_text().splitlines())
    sums.path.write_text(sorted_keys, encoding, newline="\r\n")
    agent = await sums.agent(add, system="Be brief.")
    results = await replay(agent, sums.path)

    assert [(result.text, result.usage.input_tokens) for result in results] == [("It is 5.", 7), ("Bye.", 0)]
    with pytest.raises(LlmError, match="replay-"):
        await agent.run("And now?")


async def test_a_changed_tool_fails_with_a_diff_unless_it_is_recorded_or_ignored(sums):
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a * b

    assert (await sums.failure(await sums.agent(add, system="Be brief."))).splitlines() == [
        "s.jsonl, turn 1, step 2: the request is not the recorded one.",
        *("--- recorded", "+++ now", "@@ [user]", " [user]", " result:", "-5", "+6"),
    ]
    for options in ({"recorded": ["add"]}, {"ignore": [r"(?m)^\d$"]}):
        assert len(await replay(await sums.agent(add, system="Be brief."), sums.path, **options)) == 2
    with pytest.raises(ValueError, match="Did you mean 'add'"):
        await replay(await sums.agent(add), sums.path, recorded=["ad"])


async def test_a_changed_prompt_setting_or_set_of_tools_fails(sums):
    said = await sums.failure(await sums.agent(system="Be long.", temperature=0.5))

    assert "turn 1, step 1" in said
    assert {"-Be brief.", "+Be long.", "+temperature: 0.5", "-[tool add]"} <= set(said.splitlines())


async def test_a_turn_that_ends_sooner_or_later_fails(sums):
    early, late = [await sums.agent(add, system="Be brief.") for _ in range(2)]
    early.ctx.on(TURN_STOPPING, lambda agent, goes_on: Stop("mine", "Enough."))
    late.ctx.on(TURN_STOPPING, lambda agent, goes_on: None if goes_on else agent.steer("More", source="mine") and None)

    assert "stopped (Enough.), but the recording has more" in await sums.failure(early)
    assert "the recorded turn had ended" in await sums.failure(late)


async def test_cancels_failures_steering_answers_images_and_compaction_are_played_again(studio):
    live, ran = True, []

    async def act(call: ToolCall, how: str) -> object:
        """Act."""
        ran.append(how)
        if how == "hang":
            call.agent.cancel()
            await anyio.sleep_forever()
        if live:
            call.agent.steer("Also this")
        await approve(call, reason="Why", subject=how)
        return [await ask_user(call, "Colour?"), ImageBlock(b"png", "image/png")]

    async def stall(options):
        yield TextDelta(0, "Half " * 500)
        agent.cancel()
        await anyio.sleep_forever()

    agent, decisions = await studio.agent(act), [Decision("refused", "No."), Decision("once")]
    agent.ctx.on(APPROVAL, lambda *_: decisions.pop(0))
    agent.ctx.on(QUESTION, lambda *_: "Blue")
    studio.model.add([call("act", how="a"), call("act", how="b")], "Done.", stall, LlmError("No", "AUTH"))
    studio.model.add([call("act", how="hang"), call("act", how="never")], "Summary.", "End.")
    agent.inject("Context")
    await studio.record(agent, "Act", "Talk", "Fail", "Hang")
    assert await studio.ctx.compaction.compact(agent)
    agent.settings["reasoning_effort"] = "low"
    await studio.record(agent, "Last")
    live, again = False, await studio.agent(act)
    ran.clear()
    results = await replay(again, studio.path)

    assert [result.text[:5] for result in results] == ["Done.", "Half ", "", "", "End."]
    assert ran == ["a", "b"]
    assert [m.content for m in again.session.derive_messages()] == [m.content for m in agent.session.derive_messages()]


async def test_a_session_moves_to_another_workspace_with_its_subagents_and_long_outputs(studio, tmp_path):
    def touch(call: ToolCall, path: str) -> str:
        """Make a file."""
        open(path, "x").close()
        return f"{call.agent.workspace}\n" + "long\n" * 20_000

    old, new = tmp_path / "old", tmp_path / "new"
    old.mkdir()
    new.mkdir()
    studio.model.add(call("subagent", task="Think"), "Thought.", call("touch", path=f"{old}/a"), "Done.")
    await studio.record(await studio.agent(touch, workspace=old), "Go")
    await replay(await studio.agent(touch, workspace=new), studio.path)

    assert (new / "a").exists()


async def test_a_typed_answer_is_validated_again(studio):
    class Sum(BaseModel):
        total: int

    studio.model.add("five", '{"total": 5}')
    await studio.record(await studio.agent(), "2 + 3?", output=Sum)
    (result,) = await replay(await studio.agent(), studio.path, output=Sum)

    assert result.output == Sum(total=5)


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: "# A title\n", "line 1, is not part of a session"),
        (lambda text: text.partition("\n")[0], "nothing to replay"),
        (lambda text: text.replace('"role"', '"rôle"'), "is damaged"),
    ],
)
async def test_a_file_that_is_no_recording_is_refused(sums, damage, words):
    sums.path.write_text(damage(sums.path.read_text()))

    with pytest.raises(AgentError, match=words):
        await replay(await sums.agent(), sums.path)
