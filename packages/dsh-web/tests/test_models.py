import json

import pytest
from dsh_base import Harness
from dsh_testkit import LoopbackProvider, Response, chat

pytestmark = pytest.mark.anyio

KEY = "sk-0123456789abcdefghij"
LISTING = Response.of_json({"data": [{"id": "m1"}]})


async def test_with_no_key_only_echo_is_offered_and_nothing_is_chosen(server):
    assert [group["provider"] for group in await server("GET", "/models")] == ["echo", "test"]
    assert (await server("GET", "/defaults"))["model"] is None


async def test_a_key_works_at_once_and_never_comes_back(serve, loopback, monkeypatch):
    monkeypatch.setenv("OPENAI_BASE_URL", loopback.url)
    loopback.always("/models", Response.of_json({"error": {"message": f"Bad key {KEY}"}}, 403))
    async with serve() as server:
        answers = [
            await server("PUT", "/providers/openai/key", key=f" export OPENAI_API_KEY='{KEY}'\n"),
            await server("POST", "/providers/openai/test"),
            await server("GET", "/providers"),
            await server("GET", "/plugins"),
        ]
        assert await server.refusal("PUT", "/providers/openai/key", key="two words") == (400, "INVALID_CREDENTIAL")
        assert not (await server("DELETE", "/providers/openai/key"))["has_key"]
    assert answers[0]["has_key"]
    assert "403" in answers[1]["error"]["message"]
    assert loopback.requests[0].headers["authorization"] == f"Bearer {KEY}"
    assert KEY[3:] not in str(answers)


async def test_an_endpoint_lasts_serves_every_profile_and_leaves_patches_alone(serve, loopback, dsh_home):
    patch = dsh_home / "cordis.patch.yml"
    patch.write_text(
        mine := f"# Mine.\n- id: llm-openai-compat\n  config: {{providers: {{own: {{base_url: '{loopback.url}'}}}}}}\n"
    )
    loopback.always("/models", LISTING)
    loopback.reply(chat.reply("Now."), chat.reply("Later."))
    async with serve() as server:
        await server("PUT", "/endpoints/lab", base_url=f"{loopback.url}/v1/", key=KEY)
        assert await server("POST", "/providers/lab/test") == {"models": ["lab/m1"], "error": None}
        assert (await server.say(await server.session(model="lab/m1"), "Hi"))["text"] == "Now."
    async with Harness() as harness:
        assert (await harness.llm.generate("lab/m1", "Hi")).text == "Later."
        assert "own" in harness.llm.providers
    assert patch.read_text() == mine
    assert KEY not in (dsh_home / "endpoints.json").read_text()


async def test_a_key_does_not_follow_its_endpoint_to_another_address(server, loopback, dsh_home, monkeypatch):
    monkeypatch.setenv("OPENAI_API_KEY", "sk-for-openai-alone")
    await server("PUT", "/endpoints/lab", base_url=loopback.url, key=KEY)
    with LoopbackProvider() as other:
        other.always("/models", LISTING)
        await server("PUT", "/endpoints/lab", base_url=other.url)
        await server("POST", "/providers/lab/test")
    assert {request.headers.get("authorization") for request in other.requests} == {None}
    assert not list((dsh_home / "keys").iterdir())
    await server("DELETE", "/endpoints/lab")
    assert "lab" not in server.harness.llm.providers


async def test_an_endpoint_takes_a_key_later_and_keeps_its_settings(server, loopback):
    loopback.always("/models", LISTING)
    loopback.reply(chat.reply("Yes."))
    await server("PUT", "/endpoints/lab", base_url=loopback.url, model="m2")
    assert await server.refusal("PUT", "/providers/lab/key", key=" ") == (400, "INVALID_CREDENTIAL")
    assert (await server("PUT", "/providers/lab/key", key=KEY))["has_key"]
    await server.say(await server.session(model="lab"), "Hi")
    (sent,) = [request for request in loopback.requests if request.method == "POST"]
    assert (sent.headers["authorization"], sent.json["model"]) == (f"Bearer {KEY}", "m2")


async def test_a_mistake_in_one_saved_endpoint_is_shown_and_spares_the_others(serve, loopback, dsh_home):
    saved = {"lab": {"base_url": loopback.url, "apy": "chat", "api_key_env": None}, "two": {"base_url": loopback.url}}
    (dsh_home / "endpoints.json").write_text(json.dumps(saved, indent=2), "utf-8-sig", newline="\r\n")
    async with serve() as server:

        async def problems():
            return [row["problem"] for row in (await server("GET", "/plugins"))["plugins"] if row["problem"]]

        (problem,) = await problems()
        assert "endpoints.json: Unknown config key 'providers.lab.apy'" in problem
        assert "two" in server.harness.llm.providers
        await server("PUT", "/endpoints/lab", base_url=loopback.url)
        assert await problems() == []


async def test_a_bad_endpoint_is_refused_and_nothing_is_kept(server, loopback, dsh_home):
    for name in ("openai", "deepseek", "test"):
        assert await server.refusal("PUT", f"/endpoints/{name}", base_url=loopback.url) == (409, "NAME_TAKEN")
    for url in ("localhost:1", "file:///x", loopback.url.replace("//", "//me:pw@"), f"{loopback.url}?key=1"):
        assert await server.refusal("PUT", "/endpoints/lab", base_url=url, key=KEY) == (400, "INVALID_ENDPOINT")
    assert await server.refusal("PUT", "/endpoints/A b", base_url=loopback.url) == (400, "INVALID_ENDPOINT")
    assert await server.refusal("PUT", "/endpoints/lab", base_url=loopback.url, key="a b") == (
        400,
        "INVALID_CREDENTIAL",
    )
    assert not (dsh_home / "endpoints.json").exists()


async def test_a_damaged_list_of_endpoints_costs_only_itself(serve, loopback, dsh_home):
    (dsh_home / "endpoints.json").write_text('{"lab": ')
    async with serve() as server:
        rows = {row["id"]: row for row in (await server("GET", "/plugins"))["plugins"]}
        assert await server.refusal("PUT", "/endpoints/lab", base_url=loopback.url) == (503, "NO_SERVICE")
    assert rows["saved-endpoints"]["state"] == "failed"
    assert "endpoints.json" in rows["saved-endpoints"]["problem"]
    assert (rows["session"]["provides"], rows["session"]["injects"]) == (["sessions"], ["session_store"])
    assert (dsh_home / "endpoints.json").read_text() == '{"lab": '


async def test_a_session_outlasts_a_reload_of_the_rows_under_it(server, dsh_home):
    await server.say(session := await server.session(model="echo"), "One")
    patch = dsh_home / "cordis.patch.yml"
    patch.write_text("- id: llm\n  config: {retry: {initial_delay: 1}}\n- id: llm-echo\n  config: {prefix: '> '}\n")
    assert (await server("POST", "/plugins/reload"))["reloaded"] == ["llm", "llm-echo"]
    assert (await server.say(session, "Two"))["text"] == "> Two"
    patch.write_text("- id: llm-ecko\n  disabled: true\n")
    assert (await server.refusal("POST", "/plugins/reload"))[0] == 400
    assert "llm-echo" in (await server("GET", "/plugins"))["problem"]
