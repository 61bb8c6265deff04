import random

import anyio
import pytest
from dsh_agent import SESSION_EVENT, TurnStoppedError
from dsh_llm import BlockEnd, Finish, LlmAdapter, LlmError, ModelInfo, TextBlock, Usage, UsageChunk
from dsh_testkit import call


def size(options):
    """A provider's count: three ASCII characters, or one other, make a token."""
    blocks = [block for message in options.messages for block in message.content]
    text = "".join(block.arguments if block.type == "tool-call" else block.text for block in blocks)
    return sum(1 if character.isascii() else 3 for character in text) // 3 + 100


class Small(LlmAdapter):
    """Makes the calls in `plan`, and refuses what a provider would."""

    supports = frozenset({"system", "tools", "tool_choice"})

    def __init__(self, window, *, stated, reports=True):
        self.window, self.stated, self.reports = window, stated, reports
        self.plan, self.requests, self.refused, self.summary = [], [], 0, "What happened so far."

    async def resolve_model(self, provider, model):
        return ModelInfo(model, context_window=self.stated)

    async def stream(self, options):
        waiting = []
        for message in options.messages:
            if message.content[0].type == "tool-result":
                assert waiting.pop(0) == message.content[0].tool_call_id
            else:
                assert not waiting
                waiting = [block.id for block in message.tool_calls]
        assert (waiting, options.messages[0].role) == ([], "user")
        if size(options) > self.window:
            self.refused += 1
            raise LlmError("Too long.", "CONTEXT_WINDOW_EXCEEDED")
        self.requests.append(options)
        if options.purpose and isinstance(self.summary, Exception):
            raise self.summary
        blocks = (
            [TextBlock(self.summary)] if options.purpose else self.plan.pop(0) if self.plan else [TextBlock("Done")]
        )
        for index, block in enumerate(blocks):
            yield BlockEnd(index, block)
        if self.reports:
            yield UsageChunk(Usage(size(options), 10))
        yield Finish()


def dump(text: str, times: int) -> str:
    return text * times


@pytest.fixture
def on(ctx):
    async def on(adapter):
        ctx.llm.register_adapter(["small"], adapter)
        return await ctx.agents.create("small/m", tools=[dump])

    return on


async def kinds(agent):
    return [event.type for event in await agent.session.events() if event.type.startswith("compaction/")]


async def test_pruning_old_results_comes_first_and_may_be_enough(on):
    small = Small(20_000, stated=20_000)
    small.plan = [[call("dump", text="abc ", times=10_000)], [call("dump", text="xyz ", times=3000)]]
    agent = await on(small)
    await agent.run("Go")
    old, new = (small.requests[-1].messages[position].content[0].text for position in (2, 4))
    assert ("34,880 characters were pruned" in old, new) == (True, "xyz " * 3000)
    assert await kinds(agent) == ["compaction/start", "compaction/prune", "compaction/end"]


@pytest.mark.parametrize("seed", range(12))
async def test_a_long_run_stays_in_the_window_with_every_call_beside_its_result(ctx, on, seed):
    async def rules(agent):
        return "House rules."

    chance = random.Random(seed)
    stated, text = [8000, None, 50_000][seed % 3], ["word ", "汉字"][seed % 2]
    small = Small(8000, stated=stated, reports=seed < 6)
    ctx.system_prompt.note("rules", rules)
    agent = await on(small)
    for turn in range(3):
        small.plan = [
            [call("dump", text=text, times=chance.randrange(1, 250)) for _ in range(chance.randint(1, 3))]
            for _ in range(15)
        ]
        assert (await agent.run(f"Task {turn}")).text == "Done"
    assert "compaction/summary" in await kinds(agent)
    assert (small.refused == 0) == (stated == 8000)
    first, second, *_ = agent.session.derive_messages()
    assert (first.text, second.text.endswith("What happened so far.")) == ("House rules.", True)
    assert (await ctx.sessions.open(agent.session.id)).derive_messages() == agent.session.derive_messages()


async def test_the_summary_request_repeats_the_prefix_and_is_paid_for(on):
    small = Small(4000, stated=4000)
    small.plan = [[call("dump", text=f"{n} word ", times=300)] for n in range(6)]
    result = await (await on(small)).run("Go")
    position = next(position for position, request in enumerate(small.requests) if request.purpose == "compaction")
    step, summary = small.requests[position - 1 : position + 1]
    assert (summary.system, summary.tools) == (step.system, step.tools)
    assert summary.messages[: len(step.messages)][:-1] == step.messages[: len(summary.messages)][:-1]
    assert result.usage.input_tokens == sum(map(size, small.requests))


async def test_one_result_that_fills_the_window_is_pruned_too(on):
    small = Small(6000, stated=None)
    small.plan = [[call("dump", text="word ", times=9000)]]
    assert (await (await on(small)).run("Go")).text == "Done"


async def test_a_prompt_that_can_never_fit_is_an_error_and_stays_in_the_log(on):
    agent = await on(Small(1000, stated=1000))
    with pytest.raises(LlmError, match="Too long"):
        await agent.run("word " * 2000)
    assert agent.session.derive_messages()[0].text == "word " * 2000


async def test_a_failed_summary_is_logged_and_not_tried_at_every_step(on):
    small = Small(100_000, stated=3000)
    small.plan, small.summary = (
        [[call("dump", text=f"{n} word ", times=300)] for n in range(8)],
        LlmError("No.", "QUOTA"),
    )
    agent = await on(small)
    assert (await agent.run("Go")).text == "Done"
    assert [e.data["error"] for e in await agent.session.events() if e.type == "compaction/end"] == ["No."]


async def test_compacting_on_request_keeps_the_last_answer(ctx, on):
    agent = await on(Small(100_000, stated=100_000))
    assert not await ctx.compaction.compact(agent)
    await agent.run("word " * 500)
    await agent.run("more " * 500)
    before, window = await ctx.compaction.fill(agent.session.transcript, agent.model)
    assert await ctx.compaction.compact(agent)
    assert [message.text[-4:] for message in agent.session.derive_messages()] == ["far.", "Done"]
    after, unknown = await ctx.compaction.fill(agent.session.transcript, "gone/m")
    assert (after < before / 4, window, unknown) == (True, 100_000, None)


@pytest.mark.parametrize("stated", [4000, None])
@pytest.mark.parametrize("earlier", [0, 2])
async def test_a_session_goes_on_after_prompts_that_can_never_fit(on, stated, earlier):
    agent = await on(Small(4000, stated=stated))
    for _ in range(earlier):
        await agent.run("Hello")
    for _ in range(3):
        with pytest.raises(LlmError, match="Too long"):
            await agent.run("word " * 20_000)
    assert (await agent.run("Sorry. Something shorter")).text == "Done"
    assert agent.session.derive_messages()[-2].text == "Sorry. Something shorter"


async def test_a_session_goes_on_after_a_call_that_can_never_fit(on):
    small = Small(4000, stated=4000)
    small.plan = [[call("dump", text="word " * 20_000, times=0)]]
    agent = await on(small)
    with pytest.raises(LlmError, match="Too long"):
        await agent.run("Go")
    assert (await agent.run("Go on")).text == "Done"


async def test_a_summary_that_is_cancelled_counts_with_unknown_tokens(ctx, make, model):
    async def hang(options):
        scope.cancel()
        await anyio.sleep_forever()
        yield Finish()

    model.add(["word " * 500, Usage(1, 1)], ["b", Usage(1, 1)], hang)
    agent = await make()
    await agent.run("1"), await agent.run("2")
    with anyio.CancelScope() as scope:
        await ctx.compaction.compact(agent)
    spent = (await ctx.sessions.open(agent.session.id)).transcript.spent
    assert [request.usage for request in spent] == [Usage(1, 1), Usage(1, 1), None]


async def test_a_cancel_during_the_summary_leaves_the_newest_result_whole(ctx, on):
    small = Small(100_000, stated=6000)
    small.plan = [[call("dump", text="word ", times=4000)]]
    agent = await on(small)
    agent.ctx.on(SESSION_EVENT, lambda _, event: event.type == "compaction/start" and agent.cancel())
    with pytest.raises(TurnStoppedError):
        await agent.run("Go " * 500)
    assert agent.session.derive_messages()[-1].content[0].text == "word " * 4000
