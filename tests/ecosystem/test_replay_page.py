import json

import pytest
from dsh_base import Harness
from dsh_testkit import call, chat
from dsh_testkit.replay import ReplayError, replay


def test_the_page(open_page, deepseek):
    deepseek.reply(chat.reply(call("price", item="tea")), chat.reply("Tea costs 4 euros."))

    assert len(open_page("docs/replay.md").play()) == 3
    assert len(deepseek.requests) == 2


async def test_a_session_of_dsh_run_is_replayed_in_another_folder(dsh, deepseek, tmp_path, tmp_path_factory):
    async def replay_with(text):
        folder = tmp_path_factory.mktemp("again")
        (folder / "a.txt").write_text(text)
        async with Harness() as harness:
            await replay(await harness.agent("echo", workspace=folder), exported)
        return (folder / "a.txt").read_text()

    exported, file = tmp_path_factory.mktemp("export") / "s.jsonl", tmp_path / "a.txt"
    file.write_text("one\n")
    edit = call("edit", file_path=str(file), old_string="one", new_string="two")
    deepseek.reply(chat.reply(call("read", file_path="a.txt")), chat.reply(edit), chat.reply("Done."))
    deepseek.reply(chat.reply(call("write", file_path="b.txt", content="not allowed")), chat.reply("Yes."))
    dsh("run", "-m", "deepseek", "Change it")
    (session,) = json.loads(dsh("sessions", "list", "--json"))
    dsh("run", "--session", session["id"], "--sandbox", "read-only", "Is it right?")
    dsh("sessions", "export", session["id"], "-o", exported)

    assert await replay_with("one\n") == "two\n"
    with pytest.raises(ReplayError, match=r"-1\tone\n\+1\tone more"):
        await replay_with("one more\n")
