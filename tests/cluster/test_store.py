import asyncio
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import anyio
import psycopg
import pytest
from cordis.loader import boot
from dsh_agent import AgentError, Record, SessionInfo, SessionStore, StoredSession, from_jsonl
from dsh_agent.tasks import Job
from dsh_llm import Message
from dsh_testkit import ScriptedAdapter
from dsh_testkit.stores import StoreContract

INFO = SessionInfo("one", 1)
DUMP = Path(__file__).with_name("schema-v1.sql").read_bytes()
EXPORT = Path(__file__).parents[2] / "packages/dsh-agent/tests/samples/export-v1.jsonl"  # Of the same session.


class TestPostgres(StoreContract):
    pass


def part(*seqs):
    return StoredSession(INFO, [Record("test/event", seq, 1, "{}") for seq in seqs], {})


@pytest.fixture
def start(store_patches):
    return lambda *more: boot("agent", patches=[{"id": "adapters", "disabled": True}, *store_patches, *more])


async def test_a_killed_process_loses_its_claim(start, store_patches):
    code = f"""
import asyncio
from dsh_base import Harness
async def main():
    async with Harness({store_patches!r}) as harness, harness.ctx.sessions.create(id="one").writing():
        print(flush=True)
        await asyncio.sleep(600)
asyncio.run(main())
"""
    async with start() as ctx:
        with subprocess.Popen([sys.executable, "-c", code], stdout=subprocess.PIPE) as other:
            try:
                other.stdout.readline()
                with pytest.raises(AgentError, match=f"is running in process {other.pid} on "):
                    await ctx[SessionStore].claim(INFO)
            finally:
                other.kill()
        with anyio.fail_after(30):
            while isinstance(
                (await asyncio.gather(ctx[SessionStore].claim(INFO), return_exceptions=True))[0], AgentError
            ):
                await anyio.sleep(0.05)
        await ctx[SessionStore].append(part(0))


async def test_a_higher_fence_displaces_a_live_writer_for_good(start):
    async with start() as one, start() as two:
        old, new = one[SessionStore], two[SessionStore]
        with old.fenced("one", 1), new.fenced("one", 2):
            await old.claim(INFO)
            await old.append(part(0))
            await old.claim(child := SessionInfo("child", 1, parent="one"))
            await old.append(replace(part(0), info=child))
            assert await new.claim(INFO) == 1
            with pytest.raises(AgentError, match="taken over"):
                await old.append(replace(part(1), info=child))
            with pytest.raises(AgentError, match="taken over"):
                await old.append(part(1))
            await old.release("one")
            await new.append(part(1))
            await new.release("one")
            with pytest.raises(AgentError):
                await old.claim(INFO)
        assert await old.claim(INFO) == 2  # A person may still go on with it.


async def test_a_writer_waits_out_a_crash_of_the_server(start, servers):
    async with start() as ctx:
        store = ctx[SessionStore]
        await store.claim(INFO)
        await store.append(part(0))
        servers.postgres.stop()
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(store.append, part(1))
            await anyio.to_thread.run_sync(servers.postgres.start)
        await store.append(part(1))  # As if the answer to its commit had been lost.
        assert await store.read("one") == part(0, 1)


async def test_many_processes_may_be_the_first(start):
    async def first():
        async with start() as ctx:
            return await ctx.sessions.list()

    assert await asyncio.gather(*(first() for _ in range(8))) == [[]] * 8


async def test_any_text_is_stored_and_a_huge_message_is_searched(start):
    text = "\0'; DROP TABLE dsh.events; -- %s " + "ab" * 2000 + " " + " ".join(f"word{n}" for n in range(1_300_000))
    async with start() as ctx:
        session = ctx.sessions.create("/a\0b")
        async with session.writing():
            session.append_message("user/message", Message.user(text))
        assert (await ctx.sessions.open(session.id)).derive_messages()[0].text == text
        for query, hits in {'"word2499 word2500"': 1, "word1 word1299999": 1, "ab" * 70: 1, '"word2 word1"': 0}.items():
            assert len(await ctx.sessions.search(query)) == hits
        assert await ctx[SessionStore].read("\0") is None


async def test_a_database_of_version_1_is_read_searched_and_gone_on_with(start, database):
    with psycopg.connect(database) as connection:
        connection.execute(DUMP)
    async with start() as ctx:
        assert await ctx.sessions.read("sample") == from_jsonl(EXPORT.read_text().splitlines())
        assert [hit.session.id for hit in await ctx.sessions.search("数据 CAFÉ")] == ["sample"]
        ctx.llm.register_adapter(["test"], ScriptedAdapter("Still here"))
        assert (await (await ctx.agents.create(session="sample")).run("Go on")).text == "Still here"
        fork = await ctx.sessions.fork("sample")
        assert [hit.session.id for hit in await ctx.sessions.search("still")] == [fork.id, "sample"]
        queued = (await ctx.sessions.open("queued")).transcript.latest["task/queued"]
        assert Job(**queued.data) == Job(7, "queued", "Say hi", "test/m", settings={"system": "Be brief."})


async def test_the_tables_do_not_change_without_a_new_version(start, database, servers):
    def layout(connection):
        columns = "SELECT table_name, column_name, data_type, is_nullable, column_default FROM information_schema.columns WHERE table_schema = 'dsh'"
        indexes = "SELECT indexdef FROM pg_indexes WHERE schemaname = 'dsh'"
        return [set(connection.execute(query)) for query in (columns, indexes, "TABLE dsh.format")]

    async with start() as ctx:
        await ctx.sessions.list()
    with psycopg.connect(database) as new, psycopg.connect(servers.database()) as old:
        old.execute(DUMP)
        assert layout(new) == layout(old)


async def test_a_newer_format_is_refused(start, database):
    async with start() as ctx:
        await ctx.sessions.list()
    with psycopg.connect(database) as connection:
        connection.execute("UPDATE dsh.format SET version = 2")
    async with start() as ctx:
        with pytest.raises(AgentError, match="Upgrade dsh"):
            await ctx.sessions.list()


async def test_a_database_that_will_not_do_is_named_and_its_password_is_not(start, servers):
    for url, why in {
        f"{servers.url.replace('dsh@', 'dsh:hunter2@')}/nowhere": '"nowhere" does not exist',
        servers.database("ENCODING 'LATIN1' TEMPLATE template0"): "needs UTF8",
    }.items():
        async with start({"id": "session-postgres", "config": {"url": url}}) as ctx:
            with pytest.raises(AgentError, match=why) as caught:
                await ctx.sessions.list()
            assert "hunter2" not in str(caught.value)
