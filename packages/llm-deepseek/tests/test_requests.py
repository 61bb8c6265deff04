import subprocess
import sys

import pytest
from cordis import ConfigError
from dsh_llm import ForceTool, ImageBlock, LlmError, Message, ReasoningBlock, ToolCallBlock, ToolSchema, Usage, open_llm
from dsh_testkit import chat
from pydantic import BaseModel

ADD = ToolSchema("add", "Add.", {"type": "object"})
PNG = ImageBlock(b"png", "image/png")
PNG_PART = {"type": "image_url", "image_url": {"url": "data:image/png;base64,cG5n"}}


@pytest.fixture(autouse=True)
def environment(loopback, monkeypatch):
    monkeypatch.setenv("DEEPSEEK_API_KEY", " sk-test\n")
    monkeypatch.setenv("DEEPSEEK_BASE_URL", loopback.url + "/")
    loopback.always("/chat/completions", chat.reply('{"n": 1}'))


@pytest.fixture
def send(loopback):
    """Make one request, and return the body that the server got."""

    async def send(prompt="Hi", config=None, model="deepseek", **settings):
        async with open_llm([{"id": "llm-deepseek", "config": config}]) as llm:
            await llm.generate(model, prompt, **settings)
        return loopback.requests[-1].json

    return send


async def test_a_plain_request_sends_nothing_that_was_not_set(send, loopback):
    assert await send(session_id="s1", purpose="compaction") == {
        "model": "deepseek-flash",
        "messages": [{"role": "user", "content": "Hi"}],
        "stream": True,
        "stream_options": {"include_usage": True},
        "thinking": {"type": "enabled"},
        "reasoning_effort": "high",
    }
    (request,) = loopback.requests
    assert (request.path, request.headers["authorization"]) == ("/chat/completions", "Bearer sk-test")


@pytest.mark.parametrize(
    ("config", "settings", "thinking", "effort"),
    [
        ({}, {"reasoning_effort": "max"}, "enabled", "max"),
        ({}, {"reasoning_effort": "off"}, "disabled", None),
        ({}, {"purpose": "session-title"}, "disabled", None),
        ({"reasoningEffort": "low"}, {}, "enabled", "low"),
        ({"reasoning_effort": "off"}, {"reasoning_effort": "high"}, "enabled", "high"),
        ({"thinking": "disabled"}, {}, "disabled", None),
    ],
)
async def test_effort_sets_the_thinking_switch(send, config, settings, thinking, effort):
    body = await send(config=config, **settings)
    assert (body["thinking"]["type"], body.get("reasoning_effort")) == (thinking, effort)


async def test_every_option_reaches_the_wire(send):
    settings = {"temperature": 0, "max_tokens": 9, "stop": ["END"], "tools": [ADD], "tool_choice": ForceTool("add")}
    body = await send(config={"max_tokens": 99}, system="Be brief.", reasoning_effort="off", **settings)
    assert (body["temperature"], body["max_tokens"], body["stop"]) == (0, 9, ["END"])
    assert body["messages"][0] == {"role": "system", "content": "Be brief."}
    assert body["tools"] == [
        {"type": "function", "function": {"name": "add", "description": "Add.", "parameters": {"type": "object"}}}
    ]
    assert body["tool_choice"] == {"type": "function", "function": {"name": "add"}}


@pytest.mark.parametrize(
    ("arguments", "field"),
    [
        ({"temperature": 0.2}, "temperature"),
        ({"tools": [ADD], "tool_choice": "required"}, "tool_choice"),
        ({"stop": list("abcdefghijklmnopq")}, "stop"),
        ({"reasoning_effort": "medium"}, "reasoning_effort"),
        ({"reasoning_effort": "high", "config": {"thinking": "disabled"}}, "reasoning_effort"),
        ({"prompt": Message.user(PNG), "model": "deepseek/deepseek-v4-pro"}, "messages"),
    ],
)
async def test_what_deepseek_would_refuse_or_ignore_is_unsupported(send, loopback, arguments, field):
    with pytest.raises(LlmError, match=f"`{field}`") as caught:
        await send(**arguments)
    assert (caught.value.code, loopback.requests) == ("UNSUPPORTED", [])


async def test_history_returns_reasoning_never_has_null_content_and_keeps_results_together(send):
    calls = [ToolCallBlock("a", "add", '{ "x":1 }'), ToolCallBlock("b", "add", "{}")]
    history = [
        Message.user("See", PNG),
        Message.assistant(ReasoningBlock("Let me add."), *calls),
        Message.tool_result("a", "A chart", PNG),
        Message.tool_result("b"),
        Message.assistant("Done."),
        Message.user("Thanks"),
    ]
    wire_calls = [
        {"id": c.id, "type": "function", "function": {"name": "add", "arguments": c.arguments}} for c in calls
    ]
    assert (await send(history))["messages"] == [
        {"role": "user", "content": [{"type": "text", "text": "See"}, PNG_PART]},
        {"role": "assistant", "content": "", "reasoning_content": "Let me add.", "tool_calls": wire_calls},
        {"role": "tool", "tool_call_id": "a", "content": "A chart"},
        {"role": "tool", "tool_call_id": "b", "content": "(no output)"},
        {"role": "user", "content": [{"type": "text", "text": "Images from tool call a:"}, PNG_PART]},
        {"role": "assistant", "content": "Done.", "reasoning_content": ""},
        {"role": "user", "content": "Thanks"},
    ]


async def test_a_schema_turns_json_mode_on(send):
    class Count(BaseModel):
        n: int

    body = await send(output=Count)
    assert body["response_format"] == {"type": "json_object"}
    assert '"required": ["n"]' in body["messages"][0]["content"]


async def test_cache_hits_are_taken_out_of_the_input(loopback):
    usage = {"prompt_tokens": 140, "completion_tokens": 9, "prompt_cache_hit_tokens": 128}
    loopback.always("/chat/completions", chat.reply("Hi", usage=usage))
    async with open_llm() as llm:
        assert (await llm.generate("deepseek", "Hi")).usage == Usage(12, 9, cache_read_tokens=128)


async def test_models_are_listed_and_an_unlisted_one_passes_through(send):
    async with open_llm() as llm:
        flash, pro = await llm.list_models("deepseek")
    assert (flash.id, pro.id, flash.context_window) == ("deepseek-flash", "deepseek-v4-pro", 1_048_576)
    assert (flash.efforts, flash.default_effort) == (("off", "low", "high", "max"), "high")
    assert (await send(model="deepseek/next"))["model"] == "next"


async def test_the_key_is_read_for_each_request(loopback, monkeypatch):
    async with open_llm() as llm:
        for key in ("sk-one", "sk-two"):
            monkeypatch.setenv("DEEPSEEK_API_KEY", key)
            await llm.generate("deepseek", "Hi")
    assert [request.headers["authorization"] for request in loopback.requests] == ["Bearer sk-one", "Bearer sk-two"]


@pytest.mark.parametrize(
    ("variables", "config", "code", "named"),
    [
        ({"DEEPSEEK_API_KEY": " "}, {}, "MISSING_CREDENTIAL", "DEEPSEEK_API_KEY"),
        ({}, {"api_key_env": "MY_OWN_KEY"}, "MISSING_CREDENTIAL", "MY_OWN_KEY"),
        ({"DEEPSEEK_API_KEY": "hunter2\r\nX: y"}, {}, "INVALID_CREDENTIAL", "DEEPSEEK_API_KEY"),
        ({}, {"api_key": "hunter2é"}, "INVALID_CREDENTIAL", "`api_key`"),
        ({"DEEPSEEK_BASE_URL": "me:hunter2@localhost"}, {}, "INVALID_ENDPOINT", "DEEPSEEK_BASE_URL"),
    ],
)
async def test_a_bad_key_or_endpoint_fails_the_request_by_name(
    send, loopback, monkeypatch, variables, config, code, named
):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(LlmError, match=named) as caught:
        await send(config=config)
    assert (caught.value.code, loopback.requests) == (code, [])
    assert "hunter2" not in str(caught.value)


@pytest.mark.parametrize(
    ("config", "message"),
    [
        ({"api_key_env": "sk-hunter2"}, "the key itself goes in `api_key`"),
        ({"api_key": "hunter2", "api_key_env": "KEY"}, "not both"),
        ({"base_url": "localhost:1"}, "starts with http://"),
        ({"thinking": "disabled", "reasoning_effort": "max"}, "can only be off"),
    ],
)
async def test_bad_config_stops_start_up(send, config, message):
    with pytest.raises(ConfigError, match=message) as caught:
        await send(config=config)
    assert "hunter2" not in str(caught.value)


def test_the_http_stack_is_not_loaded_until_the_first_request():
    program = """
import asyncio, sys, dsh_llm
async def main():
    async with dsh_llm.open_llm() as llm:
        await llm.list_models("deepseek")
asyncio.run(main())
print([name for name in ("httpx", "aiohttp", "ruamel.yaml") if name in sys.modules])
"""
    assert subprocess.check_output([sys.executable, "-c", program], text=True) == "[]\n"
