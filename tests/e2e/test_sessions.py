"""Stored sessions through the command, and what providers are sent from step to step."""

import itertools
import json
import subprocess
import sys
from pathlib import Path

import pytest
from dsh_base import Harness, SyncHarness
from dsh_llm import ReasoningBlock
from dsh_testkit import Response, call, chat

DSH = Path(sys.executable).with_name("dsh")


@pytest.fixture(autouse=True)
def environment(loopback, monkeypatch, tmp_path):
    monkeypatch.setenv("DEEPSEEK_API_KEY", "sk-test")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", loopback.url)
    monkeypatch.chdir(tmp_path)


def sessions(*arguments):
    done = subprocess.run([DSH, "sessions", *arguments], stdin=subprocess.DEVNULL, capture_output=True, text=True)
    return done.returncode, done.stdout + done.stderr


def test_a_session_is_listed_found_shown_forked_exported_and_deleted(loopback, tmp_path):
    usage = {"prompt_tokens": 2000, "completion_tokens": 100, "prompt_cache_hit_tokens": 1500}
    loopback.reply(chat.reply("数据库 \x1b[2Jis fine", usage=usage), chat.reply("Again", usage=usage))
    with SyncHarness() as harness:
        agent = harness.agent("deepseek/deepseek-flash")
        cost = agent.run("Check \x1b]0;x\x07it").cost
        assert [event.text for event in agent.stream("More") if event.type == "text-delta"] == ["Again"]
    one = agent.session_id
    for arguments in (["list"], ["search", "数据"], ["show", one], ["export", one]):
        status, said = sessions(*arguments)
        assert (status, one in said, "\x1b" in said) == (0, True, False)
    shown = json.loads(sessions("show", one, "--json")[1])
    assert (shown["usage"]["cache_read_tokens"], shown["by_turn"][0]["cost"], cost > 0) == (3000, cost, True)
    two = sessions("fork", one, "--turn", "1")[1].strip()
    assert [(info["id"], info["turns"]) for info in json.loads(sessions("list", "--json")[1])] == [(two, 1), (one, 2)]
    assert sessions("export", one, "-o", "s.jsonl") == (0, "")
    assert json.loads((tmp_path / "s.jsonl").read_text().splitlines()[-1])["type"] == "turn/end"
    assert sessions("export", two, "-o", "s.jsonl") == (
        2,
        "dsh: s.jsonl exists, and was left as it is. Name a new file.\n",
    )
    assert sessions("delete", one)[0] == 0
    assert [sessions(*arguments)[0] for arguments in (["show", one], ["fork", two, "--turn", "5"])] == [2, 2]


def test_ctrl_c_in_a_script_cancels_the_turn_and_keeps_the_answer(loopback):
    loopback.reply(Response([chat.text("So far"), 600.0]), chat.reply("Fine"))
    with SyncHarness() as harness:
        agent = harness.agent("deepseek")
        with pytest.raises(KeyboardInterrupt):  # noqa: PT012
            for event in agent.stream("Hi"):
                if event.type == "text-delta":
                    raise KeyboardInterrupt
        assert agent.run("Go on").text == "Fine"
    assert loopback.requests[1].json["messages"][-2]["content"] == "So far"


async def test_each_request_begins_with_the_bytes_of_the_last_even_after_a_resume(loopback, tmp_path):
    def zeta(b: float, a: str = "é") -> dict:
        return {"b": b, "a": a}

    def alpha() -> None:
        pass

    (tmp_path / "AGENTS.md").write_text("Be kind.")
    thinking = [ReasoningBlock("Hm…"), "Look", call("zeta", b=1.50), call("glob", pattern="*")]
    loopback.reply(*[chat.reply(*thinking), chat.reply(call("alpha")), chat.reply("Done")] * 3)
    async with Harness() as harness:
        agent = await harness.agent("deepseek", tools=[zeta, alpha], workspace=".", system="Be brief.")
        await agent.run("One"), await agent.run("Two")
    async with Harness() as harness:
        await (await harness.agent(tools=[alpha, zeta], workspace=".", session=agent.session.id)).run("Three")

    def split(body):
        text = body.decode()
        start = text.index('"messages":') + len('"messages":')
        end = json.JSONDecoder().raw_decode(text, start)[1]
        return text[:start] + text[end:], text[start : end - 1]

    rests, histories = zip(*(split(request.body) for request in loopback.requests), strict=True)
    assert (len(histories), len(set(rests))) == (9, 1)
    assert all(later.startswith(earlier) for earlier, later in itertools.pairwise(histories))
