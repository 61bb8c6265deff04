import os

import pytest
from dsh_agent import SESSION_EVENT, AgentError, Decision
from dsh_llm import DOCTOR
from dsh_testkit import call


@pytest.mark.parametrize(
    "path",
    [
        *("../outside", "out/file", "dangling", "~/.bashrc", ".env"),
        *(".git/hooks/pre-commit", ".git/config", ".git/commondir", "sub/.git", ".GIT/config", "bare/HEAD"),
        *("githooks/pre-push", "team.gitconfig"),
    ],
)
async def test_a_write_out_of_bounds_needs_approval(tool, files, workspace, path):
    files({".git/config": "[core]\n\thooksPath = githooks\n[include]\n\tpath = ../team.gitconfig\n"})
    (workspace / "out").symlink_to(workspace.parent)
    (workspace / "dangling").symlink_to(workspace.parent / "nothing")
    before = sorted(map(str, workspace.parent.rglob("*")))
    await tool("read", file_path=".git/config")
    assert "there is nobody to ask" in await tool("write", file_path=path, content="planted")
    assert sorted(map(str, workspace.parent.rglob("*"))) == before
    assert "planted" not in (workspace / ".git/config").read_text()


async def test_the_user_sees_the_diff_and_decides_and_all_is_logged(tool, ctx, user, workspace):
    outcomes, outside = [], workspace.parent / "notes"
    ctx.on(SESSION_EVENT, lambda _, event: event.type == "approval/decided" and outcomes.append(event.data["outcome"]))
    user.answers = [Decision("refused", "Not there"), Decision("once"), Decision("session")]
    assert "They said: Not there" in await tool("write", file_path="../notes", content="1\n")
    assert user.asked[0].subject == f"--- /dev/null\n+++ {outside}\n@@ -0,0 +1,1 @@\n+1\n"
    for number in "234":
        await tool("write", file_path="../notes", content=number)
        assert outside.read_text() == number
    assert outcomes == ["refused", "once", "session", "remembered"]


async def test_read_only_asks_for_each_write_and_full_access_for_none(tool, ctx, agent, workspace):
    await ctx.permissions.set_mode(agent, "read-only")
    assert "read-only mode" in await tool("write", file_path="a", content="x")
    await ctx.permissions.set_mode(agent, "danger-full-access")
    await tool("write", file_path="../a", content="x")
    assert (os.listdir(workspace), (workspace.parent / "a").read_text()) == ([], "x")


@pytest.mark.parametrize("patches", [[{"id": "sandbox", "disabled": True}]])
async def test_with_no_sandbox_each_command_needs_approval(tool, user, workspace):
    user.trusts_commands = False
    assert "there is nobody to ask" in await tool("bash", command="touch a")
    assert os.listdir(workspace) == []
    user.answers = [Decision("session")]
    for command in ("touch a", "touch a", "touch a; touch b"):
        await tool("bash", command=command)
    assert [asked.subject for asked in user.asked] == ["touch a", "touch a", "touch a; touch b"]
    assert os.listdir(workspace) == ["a"]


async def test_the_message_and_the_doctor_say_what_to_install(tool, ctx, user, without):
    without()
    user.trusts_commands = False
    await ctx.parallel(DOCTOR, findings := [])
    assert "bubblewrap" in await tool("bash", command="true")
    assert any("need approval: bubblewrap" in finding.message for finding in findings)


@pytest.mark.parametrize(("chosen", "resumed"), [("danger-full-access", "workspace-write"), ("read-only", "read-only")])
async def test_a_resumed_session_keeps_a_narrow_mode_but_not_a_wide_one(tool, ctx, agent, model, chosen, resumed):
    await ctx.permissions.set_mode(agent, chosen)
    await tool("glob", pattern="*")
    assert f"The sandbox mode is {chosen}." in model.requests[0].messages[0].text
    await agent.aclose()
    assert ctx.permissions.mode(await ctx.agents.create(session=agent.session.id, workspace=agent.workspace)) == resumed


async def test_a_subagent_has_no_more_rights_than_its_parent(ctx, agent, model, workspace):
    await ctx.permissions.set_mode(agent, "read-only")
    model.add(call("subagent", task="Write"), call("write", file_path="a", content="x"), "Could not", "Done")
    await agent.run("Go")
    assert "read-only mode" in model.requests[2].messages[-1].content[0].text
    assert os.listdir(workspace) == []


async def test_a_misspelt_mode_is_an_error(ctx, agent):
    with pytest.raises(AgentError, match="'read-only'"):
        await ctx.permissions.set_mode(agent, "readonly")


@pytest.mark.parametrize("world", [[]], ids=["local"])
async def test_a_path_that_became_a_symlink_is_not_followed(dsh_home, ctx, workspace):
    (workspace / "checked").symlink_to(workspace.parent)
    with pytest.raises(NotADirectoryError):
        await ctx.fs.write(str(workspace / "checked/a"), b"", None)
