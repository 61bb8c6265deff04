import base64
import json
import random

import pytest
from cordis import ConfigError
from dsh_llm import ImageBlock, LlmError, Message, ReasoningBlock, ToolCallBlock, ToolSchema
from pydantic import BaseModel

PNG = ImageBlock(b"\x89PNG", "image/png")
GIF = ImageBlock(b"GIF89a", "image/gif")
TOOLS = [ToolSchema("read", "Read a file.")]
SCHEMA = {"type": "object", "properties": {"a": {"type": "integer"}}}


async def test_every_request_sets_the_context_and_forbids_cutting(send):
    request = await send(system="Be brief.")

    assert request.path == "/api/chat"
    assert request.json == {
        "model": "m",
        "stream": True,
        "truncate": False,
        "shift": False,
        "options": {"num_ctx": 32_768},
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
    }


async def test_a_requests_settings_beat_the_configs_and_keep_the_models_own_stops(connect, loopback, wire, send):
    loopback.always("/api/show", wire.shown(parameters='stop       "<|im_end|>"\ntop_k      20'))
    llm = await connect(options={"seed": 7, "temperature": 1}, keep_alive="-1")

    body = (await send(through=llm, temperature=0, max_tokens=9, stop="END")).json

    stop = ["<|im_end|>", "END"]
    assert body["options"] == {"seed": 7, "temperature": 0, "num_ctx": 32_768, "num_predict": 9, "stop": stop}
    assert body["keep_alive"] == -1


@pytest.mark.parametrize(
    ("config", "problem"), [({"options": {"num_ctx": 9}}, "context_window"), ({"keep_alive": "a while"}, "duration")]
)
async def test_a_setting_that_cannot_work_is_refused_at_start(connect, config, problem):
    with pytest.raises(ConfigError, match=problem):
        await connect(**config)


@pytest.mark.parametrize(
    ("shown", "settings", "think"),
    [
        ({}, {"reasoning_effort": "off"}, False),
        ({}, {"reasoning_effort": "on"}, True),
        ({}, {"purpose": "session-title"}, False),
        ({"architecture": "gptoss"}, {"reasoning_effort": "high"}, "high"),
        ({"thinking": {"values": ["low", "max", False]}}, {"purpose": "session-title"}, False),
        ({"thinking": {"values": ["low", "max", False]}}, {"reasoning_effort": "max"}, "max"),
        ({"can": ["completion"]}, {"purpose": "session-title"}, None),
    ],
)
async def test_an_effort_is_sent_as_the_value_that_its_model_takes(loopback, wire, send, shown, settings, think):
    loopback.always("/api/show", wire.shown(**shown))

    assert (await send(**settings)).json.get("think") == think


@pytest.mark.parametrize(
    ("shown", "settings", "field"),
    [
        ({}, {"tools": TOOLS, "tool_choice": "required"}, "tool_choice"),
        ({}, {"tools": TOOLS, "output_schema": SCHEMA}, "output_schema"),
        ({}, {"prompt": Message.user(GIF)}, "messages"),
        ({"architecture": "gptoss"}, {"reasoning_effort": "off"}, "reasoning_effort"),
        ({"can": ["completion"]}, {"reasoning_effort": "on"}, "reasoning_effort"),
        ({"can": ["completion"]}, {"tools": TOOLS}, "tools"),
        ({"can": ["completion"]}, {"prompt": Message.user(PNG)}, "messages"),
    ],
)
async def test_what_ollama_cannot_honour_is_refused_by_name(loopback, wire, send, shown, settings, field):
    loopback.always("/api/show", wire.shown(**shown))

    with pytest.raises(LlmError, match=f"`{field}`") as caught:
        await send(**settings)

    assert caught.value.code == "UNSUPPORTED"
    assert [request.path for request in loopback.requests] == ["/api/show"]


async def test_a_schema_is_both_enforced_and_shown_to_the_model(send):
    body = (await send(output_schema=SCHEMA, tools=TOOLS, tool_choice="none")).json

    assert body["format"] == SCHEMA
    assert json.dumps(SCHEMA) in body["messages"][0]["content"]
    assert "tools" not in body


class Node(BaseModel):
    children: list["Node"]


class Forest(BaseModel):
    root: Node | None


async def test_a_tools_references_are_written_out(send):
    schema = Forest.model_json_schema()
    schema["properties"]["anything"] = True

    request = await send(tools=[ToolSchema("plant", parameters=schema)])

    properties = request.json["tools"][0]["function"]["parameters"]["properties"]
    assert properties["root"]["anyOf"][0]["properties"]["children"]["items"] == {"type": "object"}
    assert properties["anything"] == {}
    assert b"$ref" not in request.body


async def test_calls_go_back_as_objects_and_results_with_their_tools_name(send):
    calls = ToolCallBlock("functions.read:0", "read", '{"path": "a"}'), ToolCallBlock("b", "list", '{"path": ')
    results = Message.tool_result("functions.read:0", PNG), Message.tool_result("b", "Not JSON.", is_error=True)

    request = await send([Message.user("Hi"), Message.assistant(ReasoningBlock("Hmm."), *calls), *results])

    _, asked, first, second, images = request.json["messages"]
    arguments = [call["function"]["arguments"] for call in asked["tool_calls"]]
    assert (asked["thinking"], arguments) == ("Hmm.", [{"path": "a"}, {"invalid_json": '{"path": '}])
    assert (first["tool_name"], first["tool_call_id"]) == ("read", asked["tool_calls"][0]["id"])
    assert second == {"role": "tool", "content": "Not JSON.", "tool_call_id": "b", "tool_name": "list"}
    assert (images["role"], images["images"]) == ("user", [base64.b64encode(PNG.data).decode()])


@pytest.mark.parametrize("seed", range(10))
async def test_any_history_is_valid_and_each_step_starts_with_the_bytes_of_the_last(send, seed):
    rng, history, before = random.Random(seed), [], b""
    arguments = ["{}", "", "[1]", "{", '{"a": NaN}', '{"a": 1e999}', '{"a": "\n"}', "{} {}", "[" * 5000]
    ids = ["call_0", "", 'a"b', "工具"]
    for _ in range(10):
        call = ToolCallBlock(rng.choice(ids), rng.choice(["read", ""]), rng.choice(arguments))
        choices = [
            Message.user(*rng.sample(["Hi", "", PNG, GIF], rng.randint(0, 2))),
            Message.assistant(*rng.sample(["Yes.", "", ReasoningBlock("Hmm."), call], rng.randint(0, 3))),
            Message.tool_result(rng.choice(ids), *rng.sample(["Done.", "", PNG, GIF], rng.randint(0, 2))),
        ]
        history += [*rng.choices(choices, k=4), Message.user("Go on.")]

        request = await send(history)

        for message in request.json["messages"]:
            assert isinstance(message["content"], str)
            assert message["role"] == "user" or message["content"] or message["tool_calls"]
            assert all(base64.b64decode(image) == PNG.data for image in message.get("images", ()))
            for sent in message.get("tool_calls", ()):
                json.dumps({**sent["function"]["arguments"]}, allow_nan=False)
        assert request.body.startswith(before[:-2])
        before = request.body


async def test_a_message_is_encoded_once(send, monkeypatch):
    message, seen, original = Message.user(PNG), [], base64.b64encode
    monkeypatch.setattr(base64, "b64encode", lambda data: seen.append(data) or original(data))

    bodies = {(await send(message)).body for _ in range(3)}

    assert (len(bodies), seen.count(PNG.data)) == (1, 1)


@pytest.mark.parametrize("refers_to", [lambda n: [n + 1, n + 1], lambda n: range(20)], ids=["doubling", "mutual"])
async def test_a_schema_that_would_grow_without_bound_when_written_out_is_refused(send, refers_to):
    defined = {
        f"T{n}": {"properties": {f"p{i}": {"$ref": f"#/$defs/T{to}"} for i, to in enumerate(refers_to(n))}}
        for n in range(40)
    }

    with pytest.raises(LlmError, match="the schema of 'tree' has over 10,000 parts") as caught:
        await send(tools=[ToolSchema("tree", parameters={"$ref": "#/$defs/T0", "$defs": defined})])

    assert caught.value.code == "UNSUPPORTED"
