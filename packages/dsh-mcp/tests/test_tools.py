import base64
import json
import os
import re
import signal
from contextlib import suppress
from pathlib import Path

import anyio
import pytest
from dsh_agent import APPROVAL, Decision
from dsh_llm import DOCTOR, ImageBlock
from dsh_testkit import call

PNG = b"\x89PNG\r\n\x1a\n" + bytes(20)


async def gone(pid):
    with anyio.fail_after(30), suppress(ProcessLookupError):
        while True:
            os.kill(pid, 0)
            await anyio.sleep(0.02)


def answer(rig, *outcomes):
    asked, outcomes = [], list(outcomes)
    rig.ctx.on(APPROVAL, lambda agent, approval: asked.append(approval) or Decision(outcomes.pop(0)))
    return asked


async def test_the_first_request_has_every_page_of_tools_under_names_that_providers_take(start, server):
    async with start(s=server(exclude_tools=["die"])) as rig:
        agent = await rig.agent()
        names = await rig.offered(agent)
        odd = next(name for name in names if "odd" in name)

        assert len(names) == 7
        assert "mcp__s__reply" in names
        assert "mcp__s__die" not in names
        assert all(re.fullmatch(r"[\w-]{1,64}", name) for name in names)
        assert (await rig.use(agent, odd.removeprefix("mcp__"))).text == "ran odd name."
        assert "s (config): 8 tools" in (await rig.ctx.commands.run(agent, "/mcp")).text


async def test_images_resources_and_errors_carry_through(start, server):
    def image(data, kind="image/jpeg"):
        return {"type": "image", "data": base64.b64encode(data).decode(), "mimeType": kind}

    note = {"type": "resource", "resource": {"uri": "note://1", "text": "Hi"}}
    async with start(s=server()) as rig:
        agent = await rig.agent()
        shown = await rig.use(agent, "s__reply", content=[image(PNG), image(b"<svg/>", "image/svg+xml"), note])
        huge = await rig.use(agent, "s__reply", content=[image(PNG + bytes(4_000_000))])
        structured = await rig.use(agent, "s__reply", content=[], structuredContent={"n": 1})
        failed = await rig.use(agent, "s__reply", content=[{"type": "text", "text": "No such city"}], isError=True)
        refused = await rig.use(agent, "s__refuse")

    assert shown.content[0] == ImageBlock(PNG, "image/png")
    assert "6 bytes of image/svg+xml" in shown.text
    assert shown.text.endswith("<note://1>:\nHi")
    assert [block.type for block in huge.content] == ["text"]
    assert structured.text == '{"n": 1}'
    assert (failed.is_error, failed.text) == (True, "No such city")
    assert (refused.is_error, refused.text) == (True, "Error: Not here")


async def test_the_very_next_request_follows_a_change_of_the_list(start, server):
    async with start(s=server()) as rig:
        await rig.use(await rig.agent(), "s__grow")
        names = [tool.name for tool in rig.model.requests[-1].tools]

    assert "mcp__s__new" in names
    assert "mcp__s__reply" not in names


async def test_a_child_gets_only_the_keys_it_was_given_and_runs_outside_the_project(
    start, server, monkeypatch, tmp_path
):
    for name in ("DEEPSEEK_API_KEY", "UNREMARKABLE", "GIVEN_KEY"):
        monkeypatch.setenv(name, f"value of {name}")
    monkeypatch.chdir(tmp_path)
    async with start(s=server("${workspaceFolder}", env={"K": "${GIVEN_KEY}", "D": "${UNSET:-x}", "PORT": 80})) as rig:
        facts = await rig.facts(await rig.agent(workspace=tmp_path))

    assert [value for value in facts["env"].values() if value.startswith("value of")] == ["value of GIVEN_KEY"]
    assert (facts["env"]["D"], facts["env"]["PORT"], facts["args"]) == ("x", "80", [str(tmp_path)])
    assert Path(facts["cwd"]) == Path.home().resolve()
    await gone(facts["pid"])


@pytest.mark.parametrize(("tool", "words"), [("die", "went away"), ("freeze", "no answer in 3 s")])
async def test_a_server_that_dies_or_freezes_fails_its_call_and_is_replaced(start, server, tool, words):
    async with start(s=server(timeout_seconds=3 if tool == "freeze" else 60), other=server()) as rig:
        agent = await rig.agent()
        before = (await rig.facts(agent))["pid"]
        failed = await rig.use(agent, f"s__{tool}")

        assert failed.is_error
        assert words in failed.text
        assert not (await rig.use(agent, "other__facts")).is_error
        await gone(before)
        assert (await rig.facts(agent))["pid"] != before


async def test_a_server_that_stays_down_loses_its_tools_after_ten_attempts(start, server, tmp_path):
    starts = tmp_path / "starts"
    async with start(s=server("once", env={"STARTS": str(starts)})) as rig:
        agent = await rig.agent()
        await rig.use(agent, "s__die")
        with anyio.fail_after(60):
            while await rig.offered(agent):
                await anyio.sleep(0.02)

        assert len(starts.read_text().split()) >= 10
        assert "It ended, saying: Not again" in (await rig.ctx.commands.run(agent, "/mcp")).text


async def test_a_server_that_hangs_is_waited_for_once_and_joins_later(start, server, tmp_path, caplog):
    async with start(0.2, s=server("late", tmp_path / "go")) as rig:
        agent = await rig.agent()
        assert await rig.offered(agent) == await rig.offered(agent) == []
        (tmp_path / "go").touch()
        with anyio.fail_after(60):
            while not await rig.offered(agent):
                await anyio.sleep(0.05)

    assert caplog.text.count("not ready after 0.2 s") == 1


async def test_servers_that_cannot_start_cost_only_their_tools_and_leak_no_secret(start, server, caplog):
    broken = {"crash": server("crash", env={"TOKEN": "hunter2-hunter2"}), "missing": {"command": "no-such-program"}}
    async with start(s=server(), unset=server("${NOT_SET}"), **broken) as rig:
        names, findings = await rig.offered(await rig.agent()), []
        await rig.ctx.parallel(DOCTOR, findings)

    assert {name.split("__")[1] for name in names} == {"s"}
    assert "It ended, saying: bad token <hidden>" in caplog.text
    assert "no-such-program: No such file" in caplog.text
    assert "needs the variable NOT_SET" in caplog.text
    assert "hunter2" not in caplog.text + str(findings)
    assert {"mcp missing", "mcp unset"} <= {finding.subject for finding in findings if finding.status == "problem"}


async def test_a_server_that_is_set_to_ask_asks(start, server):
    async with start(s=server(ask=True)) as rig:
        agent, asked = await rig.agent(), answer(rig, "refused", "session")
        results = [await rig.use(agent, "s__facts", a=1) for _ in range(3)]

    assert [result.is_error for result in results] == [True, False, False]
    assert [approval.subject for approval in asked] == ['facts {\n  "a": 1\n}'] * 2


async def test_in_read_only_mode_only_tools_that_read_run_unasked(start, server, tmp_path):
    async with start(s=server()) as rig:
        agent = await rig.agent(workspace=tmp_path)
        await rig.ctx.permissions.set_mode(agent, "read-only")

        assert not (await rig.use(agent, "s__facts")).is_error
        assert "needs the user's approval" in (await rig.use(agent, "s__grow")).text


async def test_agents_and_subagents_share_one_process(start, server, tmp_path):
    async with start(s=server(env={"STARTS": str(tmp_path / "starts")})) as rig:
        async with await rig.agent() as first:
            pid = (await rig.facts(first))["pid"]
        rig.model.add(call("subagent", task="Look"), call("mcp__s__facts"), "seen", "ok")
        await (await rig.agent(workspace=tmp_path)).run("Go")

    assert json.loads(rig.model.requests[-2].messages[-1].content[0].text)["pid"] == pid
    assert (tmp_path / "starts").read_text() == f"{pid}\n"


async def test_an_attached_server_is_for_one_agent_and_ends_with_it(start, server):
    async with start() as rig:
        async with await rig.agent() as agent:
            rig.ctx.mcp.attach(agent, {"s": server("${HOME}")})
            facts = await rig.facts(agent)
            assert await rig.offered(await rig.agent()) == []
        await gone(facts["pid"])

    assert facts["args"] == ["${HOME}"]


async def test_adding_and_removing_reach_a_running_agent(start, server, dsh_mcp):
    async with start() as rig:
        agent = await rig.agent()
        assert await rig.offered(agent) == []
        dsh_mcp("add", "s", "--", server()["command"], *server()["args"])
        pid = (await rig.facts(agent))["pid"]
        dsh_mcp("remove", "s")

        assert await rig.offered(agent) == []
        await gone(pid)


@pytest.fixture
def declare(tmp_path, server):
    def declare(*args, **env):
        defined = server(*args, env={"STARTS": str(tmp_path / "starts"), **env})
        (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": defined}}))

    return declare


async def test_a_projects_server_is_not_started_unasked(start, declare, tmp_path, caplog):
    declare()
    async with start() as rig:
        assert await rig.offered(await rig.agent(workspace=tmp_path)) == []
        agent, asked = await rig.agent(workspace=tmp_path), answer(rig, "refused")
        assert await rig.offered(agent) == await rig.offered(agent) == []

    assert len(asked) == 1
    assert not (tmp_path / "starts").exists()
    assert "dsh mcp allow s" in caplog.text


async def test_a_changed_definition_is_asked_about_again_in_full(start, declare, tmp_path, dsh_mcp):
    declare()
    assert dsh_mcp("allow", "s").exit_code == 2
    assert dsh_mcp("allow", "s", "--yes").exit_code == 0
    async with start() as rig:
        agent, asked = await rig.agent(workspace=tmp_path), answer(rig, "session", "refused")
        assert (await rig.facts(agent))["cwd"] == str(tmp_path)
        assert asked == []
        declare("second")
        assert (await rig.facts(agent))["args"] == ["second"]
        declare("third", NODE_OPTIONS="--require x", A_TOKEN="literal-secret", X="${DEEPSEEK_API_KEY}")
        assert await rig.offered(agent) == []

    assert "third\n" in asked[1].subject
    assert "NODE_OPTIONS='--require x'" in asked[1].subject
    assert "the value of your DEEPSEEK_API_KEY" in asked[1].subject
    assert "literal-secret" not in asked[1].subject


async def test_a_project_cannot_take_the_place_of_the_users_server(start, server, declare, tmp_path):
    declare("project")
    async with start(s=server("mine")) as rig:
        assert (await rig.facts(await rig.agent(workspace=tmp_path)))["args"] == ["mine"]


async def test_an_edited_script_is_neither_restarted_nor_started_until_it_is_agreed_to(
    start, server, tmp_path, dsh_mcp
):
    script, starts = tmp_path / "s.py", tmp_path / "starts"
    script.write_text(Path(server()["args"][1]).read_text())
    defined = {**server(env={"STARTS": str(starts)}), "args": ["-S", "s.py"]}
    (tmp_path / ".mcp.json").write_text(json.dumps({"mcpServers": {"s": defined}}))
    dsh_mcp("allow", "s", "--yes")
    async with start() as rig:
        agent, asked = await rig.agent(workspace=tmp_path), answer(rig, "refused", "once")
        pid = (await rig.facts(agent))["pid"]
        script.write_text(script.read_text() + "# edited\n")
        os.kill(pid, signal.SIGKILL)
        with anyio.fail_after(60):
            while "has changed since you allowed it" not in (await rig.ctx.commands.run(agent, "/mcp")).text:
                await anyio.sleep(0.02)

        assert await rig.offered(agent) == []
        assert starts.read_text().split() == [str(pid)]
        assert asked[0].subject.splitlines()[-2] == "It uses the project's s.py, as now written."
        assert (await rig.facts(await rig.agent(workspace=tmp_path)))["pid"] != pid
