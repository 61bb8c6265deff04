"""Any provider's history makes a valid request, which only ever grows."""

import json
import random
import re

import pytest
from dsh_llm import ImageBlock, Message, ReasoningBlock, ReplayState, TextBlock, ToolCallBlock
from dsh_testkit import chat

IMAGE = ImageBlock(b"\x89PNG", "image/png")
URL = "data:image/png;base64,iVBORw=="
IDS = ["call_0", "call_0", "functions.read:0", "", "x" * 90, "呼", "abcDEF123", "a|b c"]
ARGUMENTS = ['{"a": 1}', '{"a": ', "", "[1]", '{"a": NaN}', '{"a": "\\ud83d"}']


def steps(seed):
    """The messages that each step adds."""
    rng = random.Random(seed)
    yield [Message.user("Begin.")]
    for _ in range(7):
        ids = dict.fromkeys(rng.sample(IDS, rng.choice([0, 0, 1, 3])))
        calls = [ToolCallBlock(one, rng.choice(["read", "a.b c"]), rng.choice(ARGUMENTS)) for one in ids]
        said = rng.sample([ReasoningBlock("Hm."), TextBlock("Yes."), TextBlock("")], rng.randrange(3))
        added = [Message("assistant", (*said, *calls), "other", "model", ReplayState({"signature": "theirs"}))]
        added += [Message.tool_result(call.id, *rng.choice([["ok"], [], [IMAGE], ["ok", IMAGE]])) for call in calls]
        for _ in range(rng.randrange(0 if calls else 1, 3)):
            added.append(Message.user(*rng.choice([["Go on."], [""], [IMAGE], ["Look.", IMAGE]])))
        yield added


def as_chat(items):
    """Responses items in the shape of chat messages, so that one set of rules checks both."""
    for item in items:
        if item["type"] == "function_call":
            yield {"role": "assistant", "tool_calls": [{"id": item["call_id"], "function": item}]}
        elif item["type"] == "function_call_output":
            yield {"role": "tool", "tool_call_id": item["call_id"], "content": item["output"]}
        else:
            yield item


@pytest.mark.parametrize("seed", range(4))
@pytest.mark.parametrize(
    ("route", "config", "id_pattern", "forbidden"),
    [
        ("chat", {}, r"[\w-]{1,40}", []),
        ("chat", {"user_follows": "assistant"}, r"[\w-]{1,40}", ["tool user", "user user"]),
        ("mistral", {}, r"[A-Za-z0-9]{9}", ["tool user"]),
        ("responses", {}, r"[\w-]{1,64}", []),
    ],
)
async def test_a_foreign_history_is_valid_and_keeps_its_bytes(
    route, config, id_pattern, forbidden, seed, routes, send, server
):
    history, last = [], b""
    async with routes(chat={"base_url": server.url, **config}) as llm:
        for added in steps(seed):
            history += added
            request = await send(llm, f"{route}/any", history)
            assert request.body.startswith(last.removesuffix(b"]}"))
            last = request.body

    messages = request.json.get("messages") or list(as_chat(request.json["input"]))
    seen, waiting = [], []
    for message in messages:
        calls = message.get("tool_calls", [])
        assert calls or message["content"]
        if message["role"] == "tool":
            assert waiting.pop(0) == message["tool_call_id"]
        elif not calls:
            assert not waiting
        for call in calls:
            assert re.fullmatch(id_pattern, call["id"], re.ASCII)
            assert call["id"] not in seen
            assert isinstance(json.loads(call["function"]["arguments"], parse_constant=pytest.fail), dict)
            seen.append(call["id"])
            waiting.append(call["id"])
    assert not waiting
    assert len(seen) == sum(len(message.tool_calls) for message in history)
    assert not any(pair in " ".join(message["role"] for message in messages) for pair in forbidden)
    assert b"theirs" not in last
    assert b"Hm." not in last


@pytest.mark.parametrize("route", ["chat", "responses"])
async def test_each_message_is_encoded_once(route, routes, send, monkeypatch):
    encodings = []
    monkeypatch.setattr("base64.b64encode", lambda data: encodings.append(data) or b"AAAA")
    call = ToolCallBlock("odd:id", "look", "{")
    history = [Message.user(IMAGE), Message.assistant(call), Message.tool_result(call.id, IMAGE)]
    async with routes() as llm:
        for _ in range(3):
            await send(llm, f"{route}/any", history)

    assert encodings == [IMAGE.data] * 2


async def test_a_model_gets_its_own_call_ids_back_and_others_do_not(routes, send, server):
    server.reply(chat.reply(ToolCallBlock("functions.add:0", "add", "{}")))
    async with routes() as llm:
        reply = await llm.generate("kimi/kimi-k3", "Add.")
        history = [Message.user("Add."), reply.message, Message.tool_result("functions.add:0", "5")]
        own, other = await send(llm, "kimi/kimi-k3", history), await send(llm, "groq/any", history)

    assert (own.body.count(b"functions.add:0"), other.body.count(b"functions.add:0")) == (2, 0)


async def test_invalid_arguments_are_wrapped_only_for_servers_that_parse_them(body):
    history = [Message.user("Go."), Message.assistant(ToolCallBlock("c", "a.b", '{"a": ')), Message.tool_result("c")]

    wrapped = (await body("chat/any", history))["messages"][1]["tool_calls"][0]["function"]
    raw = (await body("openai/any", history, {"api": "chat"}))["messages"][1]["tool_calls"][0]["function"]

    assert (wrapped["name"], json.loads(wrapped["arguments"])) == ("a.b", {"invalid_json": '{"a": '})
    assert raw == {"name": "a_b", "arguments": '{"a": '}


async def test_images_reach_the_model_from_users_and_tools(body):
    history = [
        Message.user(IMAGE),
        Message.assistant(ToolCallBlock("c", "look", "{}")),
        Message.tool_result("c", IMAGE),
    ]

    messages = (await body("chat/any", history))["messages"]
    items = (await body("responses/any", history))["input"]

    assert messages[0]["content"][-1] == messages[3]["content"][-1] == {"type": "image_url", "image_url": {"url": URL}}
    assert items[0]["content"] == items[2]["output"] == [{"type": "input_image", "image_url": URL, "detail": "auto"}]
