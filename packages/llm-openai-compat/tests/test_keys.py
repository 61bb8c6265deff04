"""A key goes only to the endpoint that it belongs to."""

import pytest
from cordis import ConfigError
from dsh_llm import LlmError, open_llm
from dsh_testkit import Response

AMBIENT = ["OPENAI_API_KEY", "OPENAI_ADMIN_KEY", "OPENAI_ORG_ID", "OPENAI_PROJECT_ID", "OPENAI_WEBHOOK_SECRET"]


@pytest.fixture(autouse=True)
def ambient(server, monkeypatch):
    for name in AMBIENT:
        monkeypatch.setenv(name, f"ambient-{name}")
    monkeypatch.setenv("OPENAI_CUSTOM_HEADERS", "X-Team: ambient-team\nAuthorization: Bearer ambient-token")


@pytest.mark.parametrize(
    ("route", "config", "authorization"),
    [
        ("gateway", {}, None),
        ("gateway", {"api": "responses"}, None),
        ("gateway", {"like": "openai"}, None),
        ("gateway", {"api_key": "mine"}, "Bearer mine"),
        ("openai", {}, None),
        ("openai", {"api_key_env": "GROQ_API_KEY"}, "Bearer key-of-groq"),
        ("groq", {}, None),
        ("vllm", {}, "Bearer key-of-vllm"),
        ("azure", {}, "Bearer key-of-azure"),
    ],
)
async def test_a_configured_address_gets_only_a_key_that_is_meant_for_it(
    route, config, authorization, routes, send, server
):
    async with routes(**{route: {"base_url": server.url, **config}}) as llm:
        await llm.list_models(route)
        await send(llm, f"{route}/any")

    assert {request.headers.get("authorization") for request in server.requests} == {authorization}
    assert "ambient" not in repr(server.requests)


async def test_openai_alone_gets_the_organisation_and_project(routes, send):
    async with routes() as llm:
        headers, others = (await send(llm, "openai")).headers, (await send(llm, "xai")).headers

    assert {name: value for name, value in headers.items() if "ambient" in value} == {
        "authorization": "Bearer ambient-OPENAI_API_KEY",
        "openai-organization": "ambient-OPENAI_ORG_ID",
        "openai-project": "ambient-OPENAI_PROJECT_ID",
    }
    assert "ambient" not in repr(others)


async def test_a_preset_keeps_its_key_on_its_own_host(routes):
    async with routes(glm={"base_url": "https://api.z.ai/api/coding/paas/v4"}) as llm:
        (glm,) = [info for info in llm.list_providers() if info.id == "glm"]

    assert (glm.key_env, glm.has_key) == ("ZAI_API_KEY", True)


async def test_a_missing_key_has_no_fallback(routes, server):
    async with routes(gateway={"base_url": server.url, "api_key_env": "GATEWAY_KEY"}) as llm:
        with pytest.raises(LlmError, match="GATEWAY_KEY") as caught:
            await llm.generate("gateway/any", "Hi")

    assert (caught.value.code, server.requests) == ("MISSING_CREDENTIAL", [])


async def test_a_key_is_read_afresh_and_is_optional_for_a_local_server(routes, send, monkeypatch):
    async with routes() as llm:
        before = await send(llm, "vllm/any")
        monkeypatch.delenv("VLLM_API_KEY")
        after = await send(llm, "vllm/any")

    assert [request.headers.get("authorization") for request in (before, after)] == ["Bearer key-of-vllm", None]


async def test_azure_takes_its_usual_endpoint_and_says_when_there_is_none(routes, send, server, monkeypatch):
    monkeypatch.setenv("AZURE_OPENAI_ENDPOINT", f"{server.url}/")
    async with routes() as llm:
        assert (await send(llm, "azure/mine")).path == "/openai/v1/responses"
        monkeypatch.delenv("AZURE_OPENAI_ENDPOINT")
        with pytest.raises(LlmError, match="Set AZURE_OPENAI_ENDPOINT"):
            await llm.generate("azure/mine", "Hi")


async def test_a_route_can_have_a_query_its_own_key_header_and_more(routes, send, server):
    config = {"api_key": "mine", "key_header": "API-Key", "headers": {"X-Team": "blue"}}
    async with routes(old={"base_url": f"{server.url}/deployments/a?api-version=1", **config}) as llm:
        request = await send(llm, "old/any")

    assert request.path == "/deployments/a/chat/completions?api-version=1"
    assert [request.headers.get(name) for name in ("api-key", "x-team", "authorization")] == ["mine", "blue", None]


async def test_a_password_in_the_address_logs_in_but_cannot_replace_a_key(routes, send, server):
    url = server.url.replace("//", "//me:pw@")
    async with routes(basic={"base_url": url}, both={"base_url": url, "api_key": "mine"}) as llm:
        assert (await send(llm, "basic/any")).headers["authorization"] == "Basic bWU6cHc="
        with pytest.raises(LlmError, match="has a password"):
            await llm.generate("both/any", "Hi")


async def test_no_secret_is_quoted_back(routes, server):
    config = {"base_url": server.url, "api_key": "sk-0123456789", "headers": {"x-token": "tok-abcdefghij"}}
    server.reply(Response.of_json({"error": "Neither sk-0123456789 nor tok-abcdefghij will do."}, 403))
    async with routes(gateway=config) as llm:
        with pytest.raises(LlmError, match=r"Neither \[hidden\] nor \[hidden\] will do"):
            await llm.generate("gateway/any", "Hi")


@pytest.mark.parametrize(
    ("config", "words"),
    [
        ({"providers": {"grok": {}}}, "needs a `base_url`.*groq"),
        ({"providers": {"groq": {"stream_usag": False}}}, "stream_usage"),
        ({"providers": {"groq": {"models": {"a": {"image": False}}}}}, "images"),
        ({"providers": {"groq": {"api": "completions"}}}, "'chat' or 'responses'"),
        ({"providers": {"groq": {"extra_body": {"messages": []}}}}, "cannot set messages"),
        ({"providers": {"groq": {"headers": {"a": "b\nc"}}}}, "one line"),
        ({"providers": {"groq": {"like": "vllm"}}}, "takes no `like`"),
        ({"providers": {"a/b": {"base_url": "http://127.0.0.1:1"}}}, "no slash"),
        ({"presets": ["olama"]}, "not a preset"),
    ],
)
async def test_a_mistake_in_config_is_named(config, words):
    with pytest.raises(ConfigError, match=words):
        async with open_llm(patches=[{"id": "llm-openai-compat", "config": config}]):
            pass
