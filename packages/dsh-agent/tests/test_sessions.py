import asyncio
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing

import anyio
import pytest
from dsh_agent import TURN_STOPPING, AgentError, function_tool
from dsh_llm import Finish, ImageBlock, Message, ReasoningDelta, ReplayState, TextDelta, ToolCallDelta
from dsh_testkit import call


def sql(home, statement):
    with closing(sqlite3.connect(home / "sessions.db")) as db, db:
        return db.execute(statement).fetchall()


async def test_a_session_resumes_whole_on_its_own_model(start, model, dsh_home):
    async def signed(options):
        yield ReasoningDelta(0, "hm\x00")
        yield ToolCallDelta(1, "c", "see", '{ "raw" :1.50}')
        yield Finish(replay_state=ReplayState({"id": "r"}, ("signature", None)))

    image = ImageBlock(bytes(range(256)), "image/png")
    model.add(signed, "Seen", "Again")
    async with start() as ctx:
        agent = await ctx.agents.create("test/special", tools=[function_tool(lambda raw: image, name="see")])
        first = await agent.run("Look 日本語", image)
        before = agent.session.derive_messages()
    async with start() as ctx:
        await (await ctx.agents.create(session=first.session_id)).run("More")
    assert (model.requests[-1].model, model.requests[-1].messages) == ("special", (*before, Message.user("More")))
    assert before[1].replay_state == ReplayState({"id": "r"}, ("signature", None))
    assert sql(dsh_home, "SELECT count(*) FROM images") == [(1,)]
    assert stat.S_IMODE((dsh_home / "sessions.db").stat().st_mode) == 0o600


async def test_the_log_is_durable_before_each_request_and_each_tool(make, model, dsh_home):
    def last_stored() -> str:
        return sql(dsh_home, "SELECT type FROM events ORDER BY seq DESC LIMIT 1")[0][0]

    async def report(options):
        yield TextDelta(0, f"{options.messages[-1].content[0].text}, {last_stored()}")
        yield Finish()

    model.add(call("last_stored"), report)
    assert (await (await make(tools=[last_stored])).run("Go")).text == "tool/call, step/start"


async def test_an_agent_catches_up_with_turns_that_another_took(make, model):
    model.add("a", "b", "c")
    first = await make()
    await first.run("1")
    await (await make(session=first.session.id)).run("2")
    await first.run("3")
    assert [message.text for message in model.requests[-1].messages] == ["1", "a", "2", "b", "3"]


async def test_a_plugins_events_are_kept_and_skipped(make, model):
    model.add("a", "b")
    agent = await make()
    agent.ctx.on(TURN_STOPPING, lambda agent, goes_on: agent.session.append("todo/write", items=["x"]) and None)
    await agent.run("1")
    with pytest.raises(AgentError, match="only in a turn"):
        agent.session.append("todo/write")
    resumed = await make(session=agent.session.id)
    await resumed.run("2")
    assert [e.data for e in await resumed.session.events() if e.type == "todo/write"] == [{"items": ["x"]}]


WRITER = """
import asyncio, sys
from cordis.loader import boot
from dsh_llm import TextDelta
from dsh_testkit import ScriptedAdapter, call

async def main():
    async def wait() -> None:
        print(agent.session.id, flush=True)
        await asyncio.sleep(60)

    async def talk(options):
        yield TextDelta(0, "So far")
        await asyncio.sleep(1.5)
        await wait()

    async with boot("agent") as ctx:
        ctx.llm.register_adapter(["test"], ScriptedAdapter(talk if sys.argv[1] == "answer" else call("wait")))
        agent = await ctx.agents.create("test", tools=[wait])
        await agent.run("Hi")

asyncio.run(main())
"""


@pytest.mark.parametrize(("during", "kept"), [("answer", "So far"), ("tool", "its outcome is unknown")])
async def test_a_running_session_is_refused_and_a_killed_one_goes_on(make, model, during, kept):
    model.add("Resumed")
    with subprocess.Popen([sys.executable, "-c", WRITER, during], stdout=subprocess.PIPE, text=True) as writer:
        try:
            agent = await make(session=writer.stdout.readline().strip())
            with pytest.raises(AgentError, match=f"running in process {writer.pid}"):
                await agent.run("Me too")
        finally:
            writer.kill()
    assert (await agent.run("Go on")).text == "Resumed"
    assert kept in model.requests[0].messages[-2].content[0].text
    assert [e.data["reason"] for e in await agent.session.events() if e.type == "turn/end"] == [
        "interrupted",
        "completed",
    ]


async def test_two_agents_of_one_process_cannot_write_one_session_at_once(make, model):
    started = anyio.Event()

    async def hang(options):
        started.set()
        yield await anyio.sleep_forever()

    model.add(hang)
    agent = await make()
    running = asyncio.create_task(agent.run("Hi"))
    await started.wait()
    with pytest.raises(AgentError, match="running in this process"):
        await (await make(session=agent.session.id)).run("Me too")
    running.cancel()
    await asyncio.wait([running])


async def test_an_unknown_session_is_not_created(make):
    with pytest.raises(AgentError, match="no session 'nope'"):
        await make(session="nope")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda home: sql(home, "PRAGMA user_version = 99"), "in format 99"),
        (lambda home: sql(home, "PRAGMA application_id = 5"), "another program's database"),
        (lambda home: (home / "sessions.db").write_text("not a database " * 100), "Cannot use the session log"),
        (lambda home: sql(home, "DELETE FROM events WHERE seq = 1"), "has 6 of its 7 events"),
        (lambda home: sql(home, "UPDATE events SET data = '{' WHERE seq = 1"), "Event 1 of session .* is damaged"),
    ],
)
async def test_a_store_that_cannot_be_trusted_is_refused_untouched(start, model, dsh_home, spoil, message):
    model.add("a")
    async with start() as ctx:
        result = await (await ctx.agents.create("test")).run("Hi")
    spoil(dsh_home)
    before = (dsh_home / "sessions.db").read_bytes()
    async with start() as ctx:
        with pytest.raises(AgentError, match=message):
            await ctx.agents.create(session=result.session_id)
    assert (dsh_home / "sessions.db").read_bytes() == before


async def test_no_tool_runs_if_its_call_cannot_be_logged(make, model, dsh_home):
    async def fill_the_disk(options):
        sql(dsh_home, "CREATE TRIGGER full BEFORE INSERT ON events BEGIN SELECT raise(FAIL, 'disk is full'); END")
        yield ToolCallDelta(0, "c", "act", "{}")
        yield Finish()

    ran = []
    model.add(fill_the_disk, "Recovered")
    agent = await make(tools=[function_tool(lambda: ran.append(True), name="act")])
    with pytest.raises(AgentError, match="disk is full"):
        await agent.run("Go")
    sql(dsh_home, "DROP TRIGGER full")
    assert ((await agent.run("Again")).text, ran) == ("Recovered", [])
