import pytest
from dsh_llm import DOCTOR


def skill(name, description="Does it", body="Do it.", extra=""):
    return f"---\nname: {name}\ndescription: {description}\n{extra}---\n{body}\n"


async def seen(agent, model):
    model.add("Done")
    await agent.run("Go")
    request = model.requests[-1]
    return "\n".join(message.text for message in request.messages), [tool.name for tool in request.tools]


async def test_there_is_no_tool_or_catalogue_until_there_is_a_skill(agent, model, files):
    text, tools = await seen(agent, model)
    assert "`skill`" not in text
    assert "skill" not in tools
    files({".dsh/skills/tidy/SKILL.md": skill("tidy", "Tidies up", "Sweep first.")})
    text, tools = await seen(agent, model)
    assert "- tidy: Tidies up" in text
    assert "Sweep" not in text
    assert "skill" in tools


@pytest.mark.parametrize("saved", [str, lambda text: "\ufeff\n" + text.replace("\n", " \r\n")])
async def test_a_body_and_its_files_load_on_demand(tool, files, workspace, saved):
    files({".agents/skills/tidy/SKILL.md": saved(skill("tidy")), ".agents/skills/tidy/more/a.md": "More", "b": "No"})
    assert (
        await tool("skill", name="tidy")
        == f"Do it.\n\n(This skill's files, in {workspace}/.agents/skills/tidy: more/a.md)"
    )
    assert await tool("skill", name="tidy", file="more/a.md") == "More"
    assert "not in the skill's folder" in await tool("skill", name="tidy", file="../../../b")
    assert "Did you mean 'tidy'" in await tool("skill", name="tidi")


async def test_a_project_skill_hides_the_users_own(tool, files, user_home):
    (own := user_home / ".agents/skills").mkdir(parents=True)
    (own / "tidy.md").write_text(skill("tidy", body="Mine."))
    assert await tool("skill", name="tidy") == "Mine."
    files({".dsh/skills/tidy.md": skill("tidy", body="Ours.")})
    assert await tool("skill", name="tidy") == "Ours."


async def test_a_skill_for_the_user_alone_is_a_slash_command(ctx, agent, tool, files):
    files({".dsh/skills/ship.md": skill("ship", body="Ship $ARGUMENTS.", extra="disable-model-invocation: true\n")})
    files({".dsh/skills/tidy.md": skill("tidy")})
    assert (await ctx.commands.run(agent, "/ship 1.2")).prompt == "Follow the skill ship:\n\nShip 1.2."
    assert (await ctx.commands.run(agent, "/tidy the docs")).prompt == "Follow the skill tidy:\n\nDo it.\n\nthe docs"
    assert "There is no skill 'ship'" in await tool("skill", name="ship")


async def test_a_project_skill_cannot_link_out_of_the_project(agent, model, workspace, user_home, caplog):
    (user_home / "private.md").write_text(skill("private"))
    (workspace / ".dsh/skills").mkdir(parents=True)
    (workspace / ".dsh/skills/private.md").symlink_to(user_home / "private.md")
    assert "skill" not in (await seen(agent, model))[1]
    assert "leads out of the project" in caplog.text


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Just text", "must start with `name`"),
        (skill("Bad Name"), "needs a `name`"),
        (skill("bad", ""), "needs a `description`"),
        (skill("bad", '"Use" when'), "line 3 is not YAML"),
        (skill("bad").encode("utf-16"), "not UTF-8"),
    ],
)
async def test_a_malformed_skill_is_reported_once_and_costs_only_itself(agent, model, files, caplog, text, cause):
    files({".dsh/skills/bad/SKILL.md": text, ".dsh/skills/good.md": skill("good")})
    await seen(agent, model)
    assert "- good: Does it" in (await seen(agent, model))[0]
    [warning] = [message for message in caplog.messages if "bad/SKILL.md is left out" in message]
    assert cause in warning


async def test_a_description_is_read_as_prose(agent, model, files):
    files({".dsh/skills/fix/SKILL.md": skill("fix", "Use when: it's bug #7, or [worse]")})
    assert "- fix: Use when: it's bug #7, or [worse]" in (await seen(agent, model))[0]


async def test_the_doctor_reports_them_too(ctx, dsh_home):
    (dsh_home / "skills/empty").mkdir(parents=True)
    await ctx.parallel(DOCTOR, findings := [])
    assert [(f.status, f.message) for f in findings if f.subject == "skills"] == [
        ("problem", f"The skill {dsh_home}/skills/empty is left out: it has no SKILL.md.")
    ]
