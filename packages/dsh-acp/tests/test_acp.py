import asyncio
import math
import subprocess
import sys
from importlib.util import find_spec

import pytest
from acp import RequestError, schema
from dsh_llm import ReasoningBlock, ToolCallBlock
from dsh_testkit import Response, call, chat


def sent(loopback):
    return [request.json for request in loopback.requests if request.method == "POST"]


async def test_a_turn_shows_its_text_calls_and_diffs_and_a_later_process_loads_them(start, loopback, tmp_path):
    (tmp_path / "a.txt").write_text("one\n```\ntwo")
    edit = '{"file_path": "a.txt", "old_string": "two", "new_string": "2\\n"}'
    loopback.reply(
        chat.reply(ReasoningBlock("Hm."), "Let me ", "look.", ToolCallBlock("0", "read", '{"file_path": "a.txt"}')),
        chat.reply(ToolCallBlock("0", "edit", edit), call("read", file_path="missing")),
        chat.reply("Done ", "\ud83d", "\ude00"),
        chat.reply("Again."),
    )
    async with start() as live:
        await live.new()
        assert await live.say("Fix it") == "end_turn"
        await live.until(lambda: live.of("usage_update"))
    async with start() as later:
        (listed,) = (await later.agent.list_sessions(cwd=str(tmp_path))).sessions
        assert (await later.agent.list_sessions(cwd="/")).sessions == []
        await later.agent.load_session(cwd=str(tmp_path), session_id=listed.session_id, mcp_servers=[])
        loaded, later.id = later.text(), listed.session_id
        await later.say("More")

    calls, results = live.of("tool_call"), live.of("tool_call_update")
    assert (live.text(), live.text("agent_thought_chunk")) == ("Let me look.Done 😀", "Hm.")
    assert [(c.title, c.kind) for c in calls[:2]] == [("`read a.txt`", "read"), ("`edit a.txt`", "edit")]
    assert len({c.tool_call_id for c in calls}) == 3
    assert [result.status for result in results] == ["completed", "completed", "failed"]
    assert results[0].content[0].content.text.startswith("````\n1\tone")
    diff = results[1].content[0]
    assert (diff.path, diff.old_text, diff.new_text) == (str(tmp_path / "a.txt"), "one\n```\ntwo", "one\n```\n2\n")
    assert (listed.title, later.text("user_message_chunk"), loaded) == ("Fix it", "Fix it", live.text())
    assert (later.of("tool_call"), later.of("tool_call_update")) == (calls, results)
    assert "Fix it" in str(sent(loopback)[-1]["messages"])


async def test_the_user_decides_what_the_mode_does_not_allow(editor, loopback, tmp_path):
    assert editor.session.modes.current_mode_id == "workspace-write"
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="read-only")
    editor.answers += ["reject_once", "allow_always"]
    for text, expected in (("no", None), ("yes", "yes"), ("more", "more")):
        loopback.reply(chat.reply(call("write", file_path="b.txt", content=text)), chat.reply("ok"))
        await editor.say("Write")
        assert ((tmp_path / "b.txt").read_text() if (tmp_path / "b.txt").exists() else None) == expected

    assert [asked.tool_call_id for asked in editor.asked] == [c.tool_call_id for c in editor.of("tool_call")[:2]]
    assert [(asked.content[1].old_text, asked.content[1].new_text) for asked in editor.asked] == [
        (None, "no"),
        (None, "yes"),
    ]
    loopback.reply(chat.reply(call("colour")), chat.reply("ok"))
    await editor.say("Ask me")
    assert sent(loopback)[-1]["messages"][-1]["content"] == "Blue, to Which colour?"
    assert [(entry.content, entry.status) for entry in editor.of("plan")[0].entries] == [("Paint", "pending")]


async def test_a_cancel_ends_a_stream_a_tool_or_a_question_and_the_session_goes_on(editor, loopback, tmp_path):
    await editor.agent.set_session_mode(session_id=editor.id, mode_id="read-only")
    for reply, reached in (
        (Response([chat.text("Half"), math.inf]), editor.text),
        (chat.reply(call("wait")), lambda: editor.of("tool_call")),
        (chat.reply(call("write", file_path="c", content="")), lambda: editor.asked),
    ):
        loopback.reply(reply)
        prompt = asyncio.create_task(editor.say("Go"))
        await editor.until(reached)
        await editor.agent.cancel(session_id=editor.id)
        assert await prompt == "cancelled"
    loopback.reply(chat.reply("Cut", finish="length"))

    assert await editor.say("Go") == "max_tokens"
    assert [update.status for update in editor.of("tool_call_update")] == ["failed", "failed"]
    assert not (tmp_path / "c").exists()


async def test_an_editor_that_leaves_in_mid_turn_ends_dsh_and_loses_nothing(start, loopback, tmp_path):
    loopback.reply(Response([chat.text("Half"), math.inf]))
    async with start() as editor:
        await editor.new()
        prompt = asyncio.create_task(editor.say("Go"))
        await editor.until(editor.text)
    await asyncio.gather(prompt, return_exceptions=True)

    shown = subprocess.check_output([sys.executable, "-m", "dsh_cli", "sessions", "show", editor.id], text=True)
    assert "Half" in shown


async def test_the_sandbox_option_does_not_widen_a_session_that_was_narrowed(start, tmp_path):
    async with start("-m", "echo", "--sandbox", "danger-full-access", key="") as editor:
        await editor.new()
        assert editor.session.modes.current_mode_id == "danger-full-access"
        await editor.agent.set_session_mode(session_id=editor.id, mode_id="read-only")
        await editor.say("Hi")
        loaded = await editor.agent.load_session(session_id=editor.id, cwd=str(tmp_path), mcp_servers=[])
    assert loaded.modes.current_mode_id == "read-only"


async def test_commands_pickers_attachments_and_subagents(editor, loopback):
    await editor.until(lambda: editor.of("available_commands_update") and editor.of("config_option_update"))
    names = {command.name for command in editor.of("available_commands_update")[0].available_commands}
    assert "compact" in names
    assert "new" not in names
    for line in ("/sandbox read-only", "/cots", "/fork"):
        assert await editor.say(line) == "end_turn"
    assert editor.of("current_mode_update")[-1].current_mode_id == "read-only"
    assert "Did you mean 'cost'?" in editor.text()
    assert "editor's own list" in editor.text()

    loopback.reply(chat.reply(call("subagent", task="Look")), chat.reply(call("read", file_path="a")))
    loopback.reply(chat.reply("For the parent only."), chat.reply("ok"))
    attached = schema.EmbeddedResourceContentBlock(
        resource=schema.TextResourceContents(uri="file:///x.py", text="x = 1")
    )
    await editor.say("See ", schema.ResourceContentBlock(name="y.py", uri="file:///y.py"), attached)
    assert "See [y.py](file:///y.py)" in str(sent(loopback)[0]["messages"]).replace("\\n", "")
    assert "x = 1" in str(sent(loopback)[0]["messages"])
    assert editor.of("tool_call")[1].title == "Subagent: `read a`"
    assert "parent only" not in editor.text()

    chosen = await editor.agent.set_config_option(config_id="model", session_id=editor.id, value="echo")
    assert {option.id: option.current_value for option in chosen.config_options}["model"] == "echo/echo-default"
    await editor.say("Hello")
    assert editor.text().endswith("Echo: Hello")


async def test_each_mistake_is_an_error_that_says_what_to_do(start, tmp_path):
    async def error(request):
        with pytest.raises(RequestError) as caught:
            await request
        return caught.value.code, str(caught.value)

    (tmp_path / "no-mcp.yml").write_text("[{id: mcp, disabled: true}]" if find_spec("dsh_mcp") else "[]")
    async with start("-m", "deepseek", "--patch", str(tmp_path / "no-mcp.yml"), key="") as editor:
        agent = editor.agent
        assert (await error(agent.new_session(cwd="here", mcp_servers=[])))[0] == -32602
        assert "not a folder" in (await error(agent.new_session(cwd=str(tmp_path / "no"), mcp_servers=[])))[1]
        assert (await error(agent.load_session(cwd="/", session_id="nope", mcp_servers=[])))[0] == -32002
        await editor.new(mcp_servers=[schema.McpServerStdio(name="s", command="true", args=[], env=[])])
        code, message = await error(editor.say("Hi"))
        assert code == -32000
        assert "needs the package dsh-mcp" in editor.text()
        assert "dsh keys set deepseek" in message
        assert (
            "not audio/wav"
            in (await error(editor.say(schema.AudioContentBlock(data="AAAA", mime_type="audio/wav"))))[1]
        )
        assert "empty" in (await error(editor.say(" ")))[1]
        assert "no sandbox mode" in (await error(agent.set_session_mode(session_id=editor.id, mode_id="x")))[1]
        await agent.close_session(session_id=editor.id)
        assert "not open" in (await error(editor.say("Hi")))[1]


def test_started_by_hand_it_says_what_it_is_for(dsh_home):
    command = [sys.executable, "-m", "dsh_cli", "acp"]
    done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=60)

    assert done.returncode == 2
    assert "for an editor to start" in done.stderr
