import json
from typing import Any, Literal

import pytest
from dsh_llm import ForceTool, Message, ToolSchema
from pydantic import BaseModel, Field

TOOLS = [ToolSchema("read", "Read a file."), ToolSchema("list", parameters={})]
ADAPTIVE = {"type": "adaptive", "display": "summarized"}
MARK = {"type": "ephemeral"}


@pytest.mark.parametrize(
    ("model", "effort", "thinking", "output_config"),
    [
        ("claude-haiku-4-5", None, None, None),
        ("claude-haiku-4-5-20251001", "medium", {"type": "enabled", "budget_tokens": 8192}, None),
        ("claude-sonnet-4-20250514", "low", {"type": "enabled", "budget_tokens": 2048}, None),
        ("anthropic/claude-sonnet-4.5", "low", {"type": "enabled", "budget_tokens": 2048}, None),
        ("claude-opus-4-7", None, None, None),
        ("claude-opus-4-7", "xhigh", ADAPTIVE, {"effort": "xhigh"}),
        ("claude-opus-5", None, ADAPTIVE, None),
        ("claude-opus-5", "off", {"type": "disabled"}, None),
        ("claude-sonnet-5-5", "off", {"type": "between_tools"}, None),
        ("glm", None, None, None),
        ("glm", "off", {"type": "disabled"}, None),
        ("glm", "high", {"type": "enabled", "budget_tokens": 24576}, None),
    ],
)
async def test_an_effort_is_sent_in_the_form_that_its_model_takes(send, model, effort, thinking, output_config):
    body = (await send(model=f"anthropic/{model}", reasoning_effort=effort)).json

    assert (body.get("thinking"), body.get("output_config")) == (thinking, output_config)
    assert body["max_tokens"] > (thinking or {}).get("budget_tokens", 0)


async def test_a_claude_newer_than_the_table_gets_no_budget(send):
    body = (await send(model="anthropic/claude-opus-9", reasoning_effort="max")).json

    assert (body["thinking"]["type"], body["output_config"]) == ("adaptive", {"effort": "max"})


@pytest.mark.parametrize(
    ("model", "settings", "field"),
    [
        ("claude-opus-4-7", {"temperature": 0}, "temperature"),
        ("claude-opus-4-6", {"temperature": 0, "reasoning_effort": "low"}, "temperature"),
        ("claude-opus-4-6", {"temperature": 1.5}, "temperature"),
        ("claude-opus-4-6", {"reasoning_effort": "xhigh"}, "reasoning_effort"),
        ("claude-opus-5-5", {"reasoning_effort": "off"}, "reasoning_effort"),
        ("claude-opus-5-5", {"tools": TOOLS, "tool_choice": "required"}, "tool_choice"),
        ("claude-haiku-4-5", {"tools": TOOLS, "tool_choice": "required", "reasoning_effort": "low"}, "tool_choice"),
        ("claude-haiku-4-5", {"max_tokens": 2048, "reasoning_effort": "low"}, "max_tokens"),
        ("claude-haiku-4-5", {"stop": ["END", "\n"]}, "stop"),
    ],
)
async def test_what_would_be_a_400_is_refused_by_name(refusal, model, settings, field):
    assert f"`{field}`" in await refusal(model=f"anthropic/{model}", **settings)


async def test_settings_reach_a_model_that_takes_them(send):
    body = (await send(model="anthropic/claude-opus-4-6", temperature=0, stop="END", max_tokens=7)).json

    assert (body["temperature"], body["stop_sequences"], body["max_tokens"]) == (0, ["END"], 7)


@pytest.mark.parametrize(
    ("choice", "sent"),
    [
        ("auto", None),
        ("none", {"type": "none"}),
        ("required", {"type": "any"}),
        (ForceTool("read"), {"type": "tool", "name": "read"}),
    ],
)
async def test_tools_and_the_choice_among_them(send, choice, sent):
    body = (await send(model="anthropic/claude-opus-5", tools=TOOLS, tool_choice=choice)).json

    assert body.get("tool_choice") == sent
    assert [(tool["name"], tool["input_schema"]["type"]) for tool in body["tools"]] == [
        ("read", "object"),
        ("list", "object"),
    ]


async def test_configured_defaults_give_way_to_the_request_and_are_never_clamped(connect, send, refusal):
    llm = await connect(reasoning_effort="xhigh", max_tokens=5000)

    default = (await send(through=llm)).json
    asked = (await send(through=llm, reasoning_effort="medium", max_tokens=70)).json
    title = (await send(through=llm, purpose="session-title")).json

    assert [body["output_config"]["effort"] for body in (default, asked, title)] == ["xhigh", "medium", "low"]
    assert (default["max_tokens"], asked["max_tokens"]) == (5000, 70)
    assert "'xhigh'" in await refusal(model="anthropic/claude-haiku-4-5", through=llm)


async def test_the_conversation_and_its_shared_start_are_cached_by_default(send):
    both, tools_only = await send(system="Be brief.", tools=TOOLS), await send(system=" ", tools=TOOLS)

    assert both.json["cache_control"] == both.json["system"][-1]["cache_control"] == MARK
    assert both.body.count(b"cache_control") == 2
    assert tools_only.json["tools"][-1]["cache_control"] == MARK
    assert "system" not in tools_only.json


async def test_block_marks_stay_under_the_limit_of_four(connect, send):
    history = [Message.user("Hi"), Message.assistant("Yes?")] * 9 + [Message.user("Go on.")]

    request = await send(history, system="Be brief.", through=await connect(cache="1h", cache_marks="blocks"))

    assert request.json["messages"][-1]["content"][-1]["cache_control"] == {**MARK, "ttl": "1h"}
    assert "cache_control" not in request.json
    assert request.body.count(b"cache_control") == 2


async def test_caching_can_be_turned_off(connect, send):
    assert b"cache_control" not in (await send(system="Be brief.", through=await connect(cache="off"))).body


class Pet(BaseModel):
    kind: Literal["cat", "dog"]
    minimum: int = Field(ge=0, description="Age.")


class Home(BaseModel):
    pets: list[Pet] | None


class Tree(BaseModel):
    children: list["Tree"]


class Counts(BaseModel):
    counts: dict[str, int]


class Anything(BaseModel):
    value: Any


async def test_a_schema_is_fitted_to_structured_output(llm, loopback, wire):
    loopback.reply(wire.answer(*wire.text(0, '{"pets": [{"kind": "cat", "minimum": 2}]}')))

    reply = await llm.generate("anthropic", "Hi", output=Home)

    sent = loopback.requests[0].json["output_config"]["format"]
    pet = sent["schema"]["$defs"]["Pet"]
    assert reply.output == Home(pets=[Pet(kind="cat", minimum=2)])
    assert sent["type"] == "json_schema"
    assert sent["schema"]["additionalProperties"] is pet["additionalProperties"] is False
    assert pet["properties"]["minimum"] == {"type": "integer", "title": "Minimum", "description": 'Age. {"minimum": 0}'}


@pytest.mark.parametrize(
    ("model", "shape"), [("anthropic", Tree), ("anthropic", Counts), ("anthropic", Anything), ("anthropic/glm", Pet)]
)
async def test_a_schema_that_cannot_be_enforced_is_given_in_words(send, model, shape):
    body = (await send(model=model, system="Be brief.", output_schema=shape.model_json_schema())).json

    assert "output_config" not in body
    assert body["system"][0]["text"].startswith("Be brief.\n\n")
    assert body["system"][0]["text"].endswith(json.dumps(shape.model_json_schema()))
