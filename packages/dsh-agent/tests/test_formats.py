"""What version 1 wrote must always open. The samples are frozen: if a test here fails, change the code."""

import sqlite3
from contextlib import closing
from pathlib import Path

import pytest
from dsh_agent import Event, Transcript, from_jsonl, to_jsonl, to_markdown
from dsh_llm import ImageBlock, Message, ReasoningBlock, ReplayState, ToolCallBlock, Usage

SAMPLES = Path(__file__).with_name("samples")
EXPORT = (SAMPLES / "export-v1.jsonl").read_text("ascii")
DUMP = (SAMPLES / "sessions-v1.sql").read_text("utf-8")


@pytest.fixture
def old_database(dsh_home):
    dsh_home.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(dsh_home / "sessions.db")) as db:
        db.executescript(DUMP)


def check_history(transcript):
    note, summary, _, prompt, calling, result, *_, half, steer = transcript.messages
    assert (note.text, prompt.text, half.text, steer.text) == ("It is Monday.", "数据库 é", "Half", "And this")
    assert summary.text.endswith("They greeted.")
    blocks = ReasoningBlock("Look first."), ToolCallBlock("c1", "look", '{"at": "café"}')
    assert calling == Message("assistant", blocks, "test", "m", ReplayState({"id": "r1"}, ("signature", None)))
    assert result == Message.tool_result("c1", "Seen", ImageBlock(b"\x89PNG sample", "image/png"))
    assert (len(transcript.messages), transcript.usage, transcript.turn) == (12, Usage(16, 11, 3, 2, 1), 4)
    assert [tool.name for tool in transcript.request().tools] == ["look", "subagent"]


def test_an_export_of_version_1_is_read_and_written_alike():
    stored = from_jsonl(EXPORT.splitlines())
    transcript = Transcript(stored.images)
    for record in stored.records:
        transcript.apply(Event.of(record))
    check_history(transcript)
    assert "".join(to_jsonl(stored)) == EXPORT
    assert "## Assistant (test/m, interrupted)\n\nHalf\n" in "".join(to_markdown(stored))


async def test_a_database_of_version_1_is_listed_searched_and_gone_on_with(old_database, ctx, model):
    assert await ctx.sessions.read("sample") == from_jsonl(EXPORT.splitlines())
    assert [info.title for info in await ctx.sessions.list(parent="sample")] == ["Count"]
    for query in ("数据 CAFÉ", "unindexed"):
        assert [hit.session.id for hit in await ctx.sessions.search(query)] == ["sample"]
    agent = await ctx.agents.create(session="sample")
    check_history(agent.session.transcript)
    model.add("Still here")
    assert (await agent.run("Go on")).text == "Still here"
    [sent] = model.requests
    assert (sent.model, sent.system, sent.temperature) == ("m", "Be brief.", 0.5)


async def test_the_tables_do_not_change_without_a_new_version(ctx, dsh_home):
    def layout(db):
        tables = db.execute("SELECT sql FROM sqlite_master ORDER BY name").fetchall()
        return tables, db.execute("SELECT * FROM pragma_application_id, pragma_user_version").fetchall()

    await ctx.sessions.list()
    with closing(sqlite3.connect(dsh_home / "sessions.db")) as new, closing(sqlite3.connect(":memory:")) as old:
        old.executescript(DUMP)
        assert layout(new) == layout(old)
