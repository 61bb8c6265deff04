import subprocess
import sys

import pytest
from cordis import ConfigError
from dsh_llm import LlmError
from dsh_testkit import Response


async def test_the_key_and_address_come_from_the_environment(send):
    request = await send()

    assert (request.path, request.headers["x-api-key"]) == ("/v1/messages", "sk-ant-the-real-key")
    assert request.headers["anthropic-version"] == "2023-06-01"


@pytest.mark.parametrize("end", ["", "/", "/v1", "/v1/", "/v1/messages"])
async def test_a_base_url_may_have_the_version_or_not(send, loopback, monkeypatch, end):
    monkeypatch.setenv("ANTHROPIC_BASE_URL", f"{loopback.url}/anthropic{end}")

    assert (await send()).path == "/anthropic/v1/messages"


async def test_a_route_gets_only_its_own_key(connect, loopback, send, monkeypatch):
    monkeypatch.setenv("GATEWAY_KEY", "gateway-key")
    gateway = {"base_url": f"{loopback.url}/gateway", "api_key_env": "GATEWAY_KEY"}
    routes = {"keyed": gateway, "bearer": gateway | {"auth": "bearer"}, "open": {"base_url": loopback.url}}
    llm = await connect(providers=routes, api_key="sk-ant-configured")

    requests = [await send(model=f"{route}/glm", through=llm) for route in routes]

    keys = [(request.headers.get("x-api-key"), request.headers.get("authorization")) for request in requests]
    assert keys == [("gateway-key", None), (None, "Bearer gateway-key"), (None, None)]
    assert requests[0].path == "/gateway/v1/messages"


@pytest.mark.parametrize(("route", "variable"), [("gateway", "GATEWAY_KEY"), ("anthropic", "ANTHROPIC_API_KEY")])
async def test_a_missing_key_is_named_and_nothing_is_sent(connect, loopback, monkeypatch, route, variable):
    monkeypatch.delenv(variable, raising=False)
    llm = await connect(providers={"gateway": {"base_url": loopback.url, "api_key_env": "GATEWAY_KEY"}})

    with pytest.raises(LlmError, match=variable) as caught:
        await llm.generate(f"{route}/glm", "Hi")

    assert (caught.value.code, loopback.requests) == ("MISSING_CREDENTIAL", [])


@pytest.mark.parametrize(
    ("providers", "problem"),
    [({"gateway": {}}, "base_url' is required"), ({"anthropic": {"base_url": "http://127.0.0.1:1"}}, "is built in")],
)
async def test_a_route_that_cannot_work_is_refused_at_start(connect, providers, problem):
    with pytest.raises(ConfigError, match=problem):
        await connect(providers=providers)


async def test_models_are_known_without_a_request(connect, loopback):
    llm = await connect(providers={"local": {"base_url": loopback.url, "models": {"glm": {"context_window": 4096}}}})

    claude, (glm,) = (await llm.list_models("anthropic"))[0], await llm.list_models("local")

    assert await llm.route("anthropic") == ("anthropic", claude.id)
    assert (claude.context_window, claude.max_output_tokens, claude.images) == (1_000_000, 128_000, True)
    assert (glm.id, glm.context_window) == ("glm", 4096)
    assert (await llm.resolve_model("local", "other")).context_window is None
    assert loopback.requests == []


async def test_a_route_with_no_configured_models_asks_its_server(connect, loopback):
    llm = await connect(providers={"local": {"base_url": loopback.url}})
    loopback.reply(Response.of_json({"data": [{"id": "smol"}]}), Response.of_json({}, 404))

    assert [model.id for model in await llm.list_models("local")] == ["smol"]
    assert await llm.list_models("local") == []
    assert loopback.requests[0].path == "/v1/models?limit=1000"


async def test_a_check_asks_the_server_though_the_models_are_known(llm, loopback):
    loopback.reply(Response.of_json({"data": [{"id": "claude"}]}), Response.of_json({}, 401))

    await llm.check("anthropic")
    with pytest.raises(LlmError, match="refused the key in ANTHROPIC_API_KEY"):
        await llm.check("anthropic")


async def test_a_server_with_no_list_is_checked_with_an_empty_request(llm, loopback):
    loopback.always("/v1/models", Response.of_json({}, 404))
    loopback.reply(Response.of_json({"error": "model: Field required"}, 400), Response.of_json({}, 404))

    await llm.check("anthropic")
    with pytest.raises(LlmError, match="HTTP 404"):
        await llm.check("anthropic")

    assert (loopback.requests[-1].path, loopback.requests[-1].json) == ("/v1/messages", {})


def test_importing_it_does_not_load_the_http_stack():
    code = "import sys, dsh_llm_anthropic; print({'httpx', 'aiohttp', 'dsh_llm_anthropic.shapes'} & {*sys.modules})"

    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"
