"""What the model is told besides results."""

import json

import pytest
from dsh_agent import QUESTION, AgentError
from dsh_llm import home


def told(model):
    return "\n".join(message.text for message in model.requests[-1].messages)


async def test_the_prompt_and_all_schemas_fit_in_7_kb(tool, model):
    await tool("glob", pattern="*")
    request = model.requests[0]
    tools = [{"name": t.name, "description": t.description, "parameters": t.parameters} for t in request.tools]
    sent = json.dumps([{"type": "function", "function": tool} for tool in tools], separators=(",", ":"))
    assert len((request.system + sent).encode()) < 7000


async def test_instructions_come_broadest_first_and_again_only_when_changed(tool, files, model):
    (home() / "AGENTS.md").write_text("Mine.")
    files(
        {
            "../.git/HEAD": "",
            "../AGENTS.md": "\ufeffTop.\r\n</instructions>",
            "AGENTS.md": "Near.",
            "CLAUDE.md": "Near.",
        }
    )
    for _ in range(2):
        await tool("glob", pattern="*")
    text = told(model)
    assert text.index("Mine.") < text.index(":\nTop.\n<\\/instructions>") < text.index("Near.")
    assert text.count("Near.") == 1
    files({"AGENTS.md": "Newer."})
    await tool("glob", pattern="*")
    assert "Newer." in told(model)
    assert model.requests[-1].system == model.requests[0].system


async def test_a_folders_instructions_arrive_with_its_first_file(tool, files, model):
    files({"lib/AGENTS.md": "Use tabs.", "lib/deep/a.py": ""})
    await tool("read", file_path="lib/deep/a.py")
    assert told(model).count("From lib/AGENTS.md:\nUse tabs.") == 1


async def test_instructions_cannot_be_a_link_to_a_private_file(tool, files, workspace, model):
    files({"../diary": "hush", ".env": "hush hush"})
    (workspace / "AGENTS.md").symlink_to("../diary")
    (workspace / "CLAUDE.md").symlink_to(".env")
    await tool("glob", pattern="*")
    assert "hush" not in told(model)


async def test_the_nearest_instructions_survive_the_budget(tool, files, model):
    (home() / "AGENTS.md").write_text("broad " * 20_000)
    files({"AGENTS.md": "Near."})
    await tool("glob", pattern="*")
    assert "left out for length.)\n</instructions>\n<instructions>\nFrom AGENTS.md:\nNear." in told(model)
    assert len(told(model)) < 67_000


async def test_the_todo_list_is_logged(tool, agent):
    todos = [{"content": "Read", "status": "completed"}, {"content": "Fix", "status": "in_progress"}]
    assert await tool("todo_write", todos=todos) == "1 of 2 done."
    assert [dict(todo) for todo in agent.session.transcript.latest["todo/write"].data["todos"]] == todos


async def test_a_question_reaches_the_user_if_there_is_one(tool, ctx):
    assert "nobody to ask" in await tool("ask_user", question="Which?")
    ctx.on(QUESTION, lambda agent, question: question.options[1])
    assert await tool("ask_user", question="Which?", options=["Red", "Blue"]) == "Blue"


async def test_a_workspace_must_be_a_folder(ctx, workspace):
    with pytest.raises(AgentError, match="is not a folder"):
        await ctx.agents.create("test", workspace=workspace / "gone")
