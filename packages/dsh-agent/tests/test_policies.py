import re
import stat
from types import SimpleNamespace

import anyio
import pytest
from dsh_agent import SESSION_EVENT, AgentError, Spent, TurnStoppedError
from dsh_llm import LlmError, TextDelta, ToolCallDelta, Usage
from dsh_testkit import ScriptedAdapter, call

PRICES = {"id": "prices", "config": {"models": {"test": {"input": 1, "output": 10, "cache_read": 0.1}}}}


async def add(a: int, b: int) -> int:
    return a + b


def limits(**config):
    return {"id": "agent-limits", "config": config}


@pytest.mark.parametrize(
    ("config", "reason", "words"),
    [({"max_tokens": 2500}, "max-total-tokens", "2,500 tokens"), ({"max_cost": 0.005}, "max-cost", "$0.005")],
)
async def test_a_limit_stops_the_turn_and_names_itself(start, model, config, reason, words):
    model.add(*[[call("add", a=n, b=1), Usage(1000, 100)] for n in range(3)], "The next turn starts from zero")
    async with start(limits(**config), PRICES) as ctx:
        agent = await ctx.agents.create("test", tools=[add])
        with pytest.raises(TurnStoppedError, match=re.escape(words)) as caught:
            await agent.run("Go")
        assert (caught.value.reason, caught.value.result.steps) == (reason, 3)
        assert (await agent.session.events())[-1].data["reason"] == reason
        assert (await agent.run("Go on")).steps == 1


async def test_the_time_limit_stops_a_tool_that_hangs(start, model):
    async def hang() -> None:
        await anyio.sleep_forever()

    model.add(call("hang"))
    async with start(limits(max_seconds=0.2)) as ctx:
        with pytest.raises(TurnStoppedError, match=r"limit of 0\.2 seconds") as caught:
            await (await ctx.agents.create("test", tools=[hang])).run("Go")
    assert caught.value.reason == "max-time"


async def test_a_limit_that_cannot_be_kept_is_not_ignored(start, model):
    async with start(limits(max_cost=1)) as ctx:
        with pytest.raises(AgentError, match="price of test/m is unknown"):
            await (await ctx.agents.create("test/m")).run("Go")
    assert model.requests == []
    model.add(call("add", a=1, b=1))
    async with start(limits(max_tokens=100)) as ctx:
        with pytest.raises(TurnStoppedError, match="reports no token counts"):
            await (await ctx.agents.create("test", tools=[add])).run("Go")


async def test_cost_is_known_only_where_price_and_tokens_are(start, model):
    used = Usage(1_000_000, 100_000, cache_read_tokens=500_000)
    model.add(["a", used], "no usage", ["c", used], ["d", Usage(1000, 100, 500)], ["e", used])
    async with start(PRICES) as ctx:
        ctx.llm.register_adapter(["openai", "my-openai"], model)
        agent = await ctx.agents.create("test")
        assert (await agent.run("1")).cost == pytest.approx(1 + 1 + 0.05)
        assert (await agent.run("2")).cost is None
        assert ctx.prices.cost(agent.session.transcript.spent) is None
        routes = ["my-openai/gpt-4o-2024-08-06", "openai/gpt-4o-2024-08-06", "openai/no-such-model"]
        costs = [(await (await ctx.agents.create(route)).run("Hi")).cost for route in routes]
    assert costs == [None, pytest.approx((1000 * 2.5 + 100 * 10 + 500 * 1.25) / 1e6), None]


@pytest.mark.parametrize("said", [[], [ToolCallDelta(0, "c", "add", '{"a": ')], [TextDelta(0, "Half")]])
async def test_a_request_that_is_cancelled_counts_once_with_an_unknown_cost(start, model, said):
    async def hang(options):
        for chunk in said:
            yield chunk
        agent.cancel()
        await anyio.sleep_forever()

    model.add(["a", Usage(1_000_000)], hang, ["c", Usage(1_000_000)])
    async with start(PRICES) as ctx:
        agent = await ctx.agents.create("test")
        await agent.run("1")
        with pytest.raises(TurnStoppedError) as caught:
            await agent.run("2")
        assert (caught.value.result.cost, (await agent.run("3")).cost) == (None, 1)
        spent = (await ctx.sessions.open(agent.session.id)).transcript.spent
        assert (len(spent), ctx.prices.cost(spent), ctx.prices.at_least(spent)) == (3, None, 2)


@pytest.mark.parametrize("moment", ["step/start", "llm/retry"])
async def test_a_cancel_between_requests_costs_nothing(start, model, moment):
    model.add(LlmError("Slow down.", "RATE_LIMIT", retry_after_ms=30_000))
    async with start(PRICES) as ctx:
        agent = await ctx.agents.create("test")
        agent.ctx.on(SESSION_EVENT, lambda _, event: event.type == moment and agent.cancel())
        with pytest.raises(TurnStoppedError) as caught:
            await agent.run("Hi")
        assert caught.value.result.cost == 0


async def test_a_request_is_looked_up_in_the_price_list_once_however_many_there_are(ctx, monkeypatch):
    asked = []
    monkeypatch.setattr("genai_prices.calc_price", lambda *a, **k: asked.append(a) or SimpleNamespace(total_price=1))
    requests = [Spent(1, time, "openai", "m", Usage(1, 1)) for time in range(10_000)]
    assert (ctx.prices.cost(requests), ctx.prices.at_least(requests), len(asked)) == (10_000, 10_000, 10_000)


async def test_a_retry_is_announced_before_its_wait(make, model):
    model.add(LlmError("Slow down.", "RATE_LIMIT", retry_after_ms=30_000))
    async with (await make()).stream("Hi") as stream:
        retry = await anext(event async for event in stream if event.type == "llm/retry")
    assert (retry.data["delay_ms"], retry.data["failure"]["message"]) == (30_000, "Slow down.")


async def test_fallback_comes_after_retries_and_lasts_for_the_turn(start, model):
    down = LlmError("Down.", "SERVER")
    spare = ScriptedAdapter(down, call("add", a=1, b=1), "From the spare")
    model.add(down, down, "Back again")
    quick = {"id": "llm", "config": {"retry": {"initial_delay": 0, "max_retries": 1}}}
    async with start(quick, {"id": "llm-fallback", "config": {"models": ["test/m", "spare"]}}) as ctx:
        ctx.llm.register_adapter(["spare"], spare)
        agent = await ctx.agents.create("test/m", tools=[add])
        assert (await agent.run("Hi")).text == "From the spare"
        resumed = await ctx.agents.create(session=agent.session.id)
        assert (await resumed.run("Again")).text == "Back again"


async def test_a_wrong_key_is_not_hidden_by_a_fallback(start, model):
    model.add(LlmError("Wrong key.", "AUTH"))
    async with start({"id": "llm-fallback", "config": {"models": ["test/other"]}}) as ctx:
        with pytest.raises(LlmError, match="Wrong key"):
            await (await ctx.agents.create("test/m")).run("Hi")


async def test_identical_calls_draw_reminders_until_the_user_speaks(make, model):
    model.add(
        *[call("add", a=1, b=2), call("add", b=2, a=1)] * 3, "Stuck", call("add", a=1, b=2), call("add", a=1, b=2), "Ok"
    )
    agent = await make(tools=[add])
    await agent.run("Go")
    await agent.run("Twice more")
    reminders = [re.search(r"add (\d) times", message.text) for message in agent.session.derive_messages()]
    assert [found[1] for found in reminders if found] == ["3", "5"]


async def test_oversized_output_is_kept_whole_and_can_be_paged(ctx, make, model, dsh_home):
    text = "".join(f"第{n}行\n" for n in range(15_000))

    def dump() -> str:
        return text

    async def result_of(agent, wanted):
        model.add(wanted, "Seen")
        await agent.run("Go")
        return model.requests[-1].messages[-1].content[0].text

    agent = await make(tools=[dump])
    shown = await result_of(agent, call("dump"))
    (file,) = dsh_home.glob("outputs/*/*.txt")
    assert (shown[:4], shown[-8:], len(shown.encode()) <= 50_000) == ("第0行\n", "第14999行\n", True)
    assert (file.read_text("utf-8"), stat.S_IMODE(file.stat().st_mode)) == (text, 0o600)

    fork = await make(session=(await ctx.sessions.fork(agent.session.id)).id)
    await ctx.sessions.delete(agent.session.id)
    assert not file.exists()
    whole = shown.partition("\n\n[The middle")[0]
    while more := re.search(r"offset=(\d+)", shown):
        shown = await result_of(fork, call("read_output", file=file.name, offset=int(more[1])))
        whole += shown.partition("\n\n[There is more")[0]
    assert whole == text
    assert "No output is kept" in await result_of(fork, call("read_output", file="../../sessions.db"))


@pytest.mark.parametrize(("reply", "title"), [('"Oslo facts."', "Oslo facts"), ("word " * 30, "Tell me about Oslo")])
async def test_a_model_names_the_session_if_its_title_is_usable(start, model, reply, title):
    model.add("It is a city.", [reply, Usage(5, 2)])
    async with start({"insert": [{"id": "session-title", "name": "session-title"}]}) as ctx:
        agent, named = await ctx.agents.create("test"), anyio.Event()
        ctx.on(SESSION_EVENT, lambda session, event: event.type == "request/usage" and named.set())
        await agent.run("Tell me\nabout Oslo")
        await named.wait()
        assert (await ctx.sessions.read(agent.session.id)).info.title == title
    assert (model.requests[1].purpose, model.requests[1].reasoning_effort) == ("session-title", "off")


async def test_an_answer_that_was_cut_off_is_not_free(start, model):
    async def half(options):
        yield TextDelta(0, "Ha")
        agent.cancel()
        await anyio.sleep_forever()

    model.add(half)
    async with start(PRICES) as ctx:
        agent = await ctx.agents.create("test")
        with pytest.raises(TurnStoppedError) as caught:
            await agent.run("Go")
    assert caught.value.result.cost is None
