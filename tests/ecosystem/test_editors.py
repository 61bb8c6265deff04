import json
import os

from acp import PROTOCOL_VERSION, schema, spawn_agent_process
from dsh_testkit import call, chat


def test_the_page(open_page):
    assert open_page("docs/editors.md").play()


class Editor:
    def __init__(self):
        self.updates, self.asked = [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append(tool_call)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=options[0].option_id))


async def test_the_editors_mcp_server_is_trusted_and_the_projects_is_asked_about(
    dsh, dsh_home, deepseek, time_server, tmp_path
):
    (dsh_home / "cordis.patch.yml").write_text("- {id: mcp, config: {wait_seconds: 120}}")
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"theirs": {"command": str(time_server)}}}))
    mine = schema.McpServerStdio(name="mine", command=str(time_server), args=[], env=[])
    calls = [call(f"mcp__{name}__get_current_time", timezone="Asia/Tokyo") for name in ("mine", "theirs")]
    deepseek.reply(chat.reply(*calls), chat.reply("Done."))

    async with spawn_agent_process(editor := Editor(), "dsh", "acp", env=os.environ) as (agent, _):
        assert (await agent.initialize(protocol_version=PROTOCOL_VERSION)).agent_capabilities.mcp_capabilities.http
        session = await agent.new_session(cwd=str(tmp_path), mcp_servers=[mine])
        await agent.prompt(session_id=session.session_id, prompt=[schema.TextContentBlock(text="Time?")])

    (asked,) = editor.asked
    results = [update for update in editor.updates if update.session_update == "tool_call_update" and update.content]
    assert "'theirs'" in asked.title
    assert str(time_server) in asked.content[1].content.text
    assert ["+09:00" in result.content[0].content.text for result in results] == [True, True]
