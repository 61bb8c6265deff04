import base64
import json
import os

from dsh_base import Harness
from dsh_llm import ImageBlock
from dsh_testkit import ScriptedAdapter, call, chat

PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
)
PATIENT = {"id": "mcp", "config": {"wait_seconds": 120}}


def test_the_page(open_page, time_server, tmp_path_factory, dsh):
    programs = tmp_path_factory.mktemp("programs")
    (programs / time_server.name).symlink_to(time_server)

    assert len(open_page("docs/mcp.md").play(PATH=f"{os.environ['PATH']}{os.pathsep}{programs}")) == 4


def test_dsh_run_has_the_time_servers_tools_in_its_first_request(dsh, deepseek, time_server, dsh_home):
    (dsh_home / "cordis.patch.yml").write_text(json.dumps([PATIENT]))
    zones = {"source_timezone": "UTC", "time": "12:00", "target_timezone": "Asia/Tokyo"}
    calls = call("mcp__time__convert_time", **zones), call("mcp__time__get_current_time", timezone="Mars/Base")
    deepseek.reply(chat.reply(*calls), chat.reply("Nine in the evening."))
    dsh("mcp", "add", "time", "--", time_server)

    assert dsh("run", "-m", "deepseek", "Noon UTC in Tokyo?") == "Nine in the evening.\n"
    first, second = (request.json for request in deepseek.requests)
    converted, failed = (message["content"] for message in second["messages"][-2:])
    assert "mcp__time__convert_time" in [tool["function"]["name"] for tool in first["tools"]]
    assert "T21:00:00+09:00" in json.loads(converted)["target"]["datetime"]
    assert "Mars/Base" in failed


async def test_the_filesystem_server_writes_shows_an_image_and_refuses(dsh, filesystem_server, tmp_path):
    (tmp_path / "dot.png").write_bytes(PIXEL)
    defined = {"command": str(filesystem_server), "args": ["${workspaceFolder}"]}
    (tmp_path / "theirs.json").write_text(json.dumps({"mcpServers": {"files": defined}}))
    dsh("mcp", "import", "theirs.json")
    calls = [
        call("mcp__files__write_file", path=str(tmp_path / "note.txt"), content="héllo"),
        call("mcp__files__read_media_file", path=str(tmp_path / "dot.png")),
        call("mcp__files__list_directory", path=str(tmp_path.parent)),
    ]
    async with Harness([PATIENT]) as harness:
        harness.llm.register_adapter(["test"], model := ScriptedAdapter(calls, "Done."))
        await (await harness.agent("test/m", workspace=tmp_path)).run("Go")

    _, image, refused = (message.content[0] for message in model.requests[-1].messages[-3:])
    assert (tmp_path / "note.txt").read_text() == "héllo"
    assert image.content == (ImageBlock(PIXEL, "image/png"),)
    assert refused.is_error
    assert "outside allowed directories" in refused.text
