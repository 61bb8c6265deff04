"""The real command, driven by the protocol's own client."""

import os
import sys
from contextlib import asynccontextmanager

import anyio
import pytest
from acp import PROTOCOL_VERSION, schema, spawn_agent_process
from dsh_testkit import Response

PLUGIN = '''
import anyio
from dsh_agent import ToolCall, ask_user

inject = ["tools"]
print("A plugin that prints")

def apply(ctx):
    async def wait() -> None:
        """Never end."""
        await anyio.sleep_forever()

    async def colour(call: ToolCall) -> str:
        """Ask."""
        call.agent.session.append("todo/write", todos=[{"content": "Paint", "status": "pending"}])
        return await ask_user(call, "Which colour?", ["red"])

    ctx.tools.register(wait)
    ctx.tools.register(colour)
'''


class Editor:
    def __init__(self, folder):
        self.folder, self.updates, self.asked, self.answers = folder, [], [], []

    async def session_update(self, session_id, update, **_):
        self.updates.append(update)

    async def request_permission(self, tool_call, options, **_):
        self.asked.append(tool_call)
        if not self.answers:
            await anyio.sleep_forever()
        kind = self.answers.pop(0)
        chosen = next(option.option_id for option in options if option.kind == kind)
        return schema.RequestPermissionResponse(outcome=schema.AllowedOutcome(option_id=chosen))

    async def create_elicitation(self, message, mode, **_):
        return schema.AcceptElicitationResponse(content={"answer": f"Blue, to {message}"})

    async def new(self, **more):
        self.session = await self.agent.new_session(cwd=str(self.folder), **{"mcp_servers": [], **more})
        self.id = self.session.session_id

    async def say(self, *parts):
        blocks = [schema.TextContentBlock(text=part) if isinstance(part, str) else part for part in parts]
        return (await self.agent.prompt(session_id=self.id, prompt=blocks)).stop_reason

    def of(self, kind):
        return [update for update in self.updates if update.session_update == kind]

    def text(self, kind="agent_message_chunk"):
        return "".join(update.content.text for update in self.of(kind))

    async def until(self, condition):
        with anyio.fail_after(60):
            while not condition():
                await anyio.sleep(0.01)


@pytest.fixture
def start(loopback, tmp_path, tmp_path_factory):
    outside = tmp_path_factory.mktemp("plugins")
    (outside / "extra.py").write_text(PLUGIN)
    (outside / "patch.yml").write_text("- insert: [{id: extra, name: ./extra.py}]")

    @asynccontextmanager
    async def start(*args, key="test-key"):
        editor = Editor(tmp_path)
        env = {**os.environ, "DEEPSEEK_API_KEY": key, "DEEPSEEK_BASE_URL": loopback.url}
        command = (sys.executable, "-m", "dsh_cli", "acp", "--patch", str(outside / "patch.yml"), *args)
        options = {
            "env": env,
            "cwd": outside,
            "use_unstable_protocol": True,
            "transport_kwargs": {"stderr": None, "shutdown_timeout": 60},
        }
        async with spawn_agent_process(editor, *command, **options) as (editor.agent, process):
            forms = schema.ElicitationCapabilities(form=schema.ElicitationFormCapabilities())
            editor.hello = await editor.agent.initialize(
                protocol_version=PROTOCOL_VERSION, client_capabilities=schema.ClientCapabilities(elicitation=forms)
            )
            yield editor
        assert process.returncode == 0

    return start


@pytest.fixture
async def editor(start, loopback):
    loopback.always("/models", Response.of_json({"data": []}))
    async with start() as editor:
        await editor.new()
        yield editor
