"""A conversation can change provider between any two steps, and every adapter takes what an agent's log derives."""

import base64
import itertools
import json
import re

import pytest
from dsh_llm import ImageBlock, Message, ReasoningBlock, ToolCallBlock, ToolSchema, open_llm
from dsh_testkit import Response, chat

MODELS = {
    "deepseek": "deepseek/deepseek-flash",
    "chat": "chat/m",
    "responses": "responses/m",
    "anthropic": "anthropic/claude-sonnet-5-6",
    "ollama": "ollama/m",
}
PHOTO, SCREENSHOT = (ImageBlock(b"\x89PNG" + name, "image/png") for name in (b" photo", b" screenshot"))
TOOLS = [ToolSchema("look"), ToolSchema("read")]
THOUGHT, SEAL = "I should look first.", "c2VhbGVk"

# The ids that each provider makes, and those that it takes from others.
IDS = {
    "deepseek": ["call_00_Zq3", "call_01_Zq4"],
    "chat": ["functions.look:0", "functions.read:1"],
    "responses": ["call_" + "a" * 59, "call_" + "a" * 58 + "b"],
    "anthropic": ["toolu_01A", "toolu_01B"],
    "ollama": ["call_k2", "call_k3"],
}
TAKES = {"chat": r"[\w-]{1,40}", "responses": r"[\w-]{1,64}", "anthropic": r"[\w-]{1,64}"}


def sse(*events):
    return Response([f"event: {event['type']}\ndata: {json.dumps(event)}\n\n".encode() for event in events])


def answer(provider, text, calls=()):
    """Reasoning, sealed where the protocol has a way; then the text; then the calls."""
    if provider == "deepseek":
        return chat.reply(ReasoningBlock(THOUGHT), text, *calls)
    if provider == "chat":
        sealed = chat.event({"reasoning_details": [{"type": "reasoning.encrypted", "data": SEAL}]})
        return Response([sealed, *chat.reply(ReasoningBlock(THOUGHT), text, *calls).pieces])
    if provider == "responses":
        summary = [{"type": "summary_text", "text": THOUGHT}]
        items = [
            {"type": "reasoning", "id": "rs_1", "summary": summary, "encrypted_content": SEAL},
            {"type": "message", "id": "msg_1", "content": [{"type": "output_text", "text": text}]},
            *({"type": "function_call", "call_id": c.id, "name": c.name, "arguments": c.arguments} for c in calls),
        ]
        return sse({"type": "response.completed", "response": {"status": "completed", "output": items}})
    if provider == "anthropic":
        blocks = [
            {"type": "thinking", "thinking": THOUGHT, "signature": SEAL},
            {"type": "text", "text": text},
            *({"type": "tool_use", "id": c.id, "name": c.name, "input": json.loads(c.arguments)} for c in calls),
        ]
        events = [{"type": "message_start", "message": {"usage": {"input_tokens": 1, "output_tokens": 1}}}]
        for index, block in enumerate(blocks):
            events.append({"type": "content_block_start", "index": index, "content_block": block})
            events.append({"type": "content_block_stop", "index": index})
        end = {"type": "message_delta", "delta": {"stop_reason": "tool_use" if calls else "end_turn"}}
        return sse(*events, end, {"type": "message_stop"})
    made = [{"id": c.id, "function": {"name": c.name, "arguments": json.loads(c.arguments)}} for c in calls]
    message = {"role": "assistant", "thinking": THOUGHT, "content": text, "tool_calls": made}
    return Response([json.dumps({"message": message, "done": True, "done_reason": "stop"}).encode() + b"\n"])


def read_parts(role, content):
    for part in [{"text": content}] if isinstance(content, str) else content or ():
        if "text" in part:
            yield from [(role, text) for text in part["text"].split("\n\n") if text]
        elif "source" in part:
            yield "image", part["source"]["data"]
        elif "image_url" in part:
            url = part["image_url"]
            yield "image", (url if isinstance(url, str) else url["url"]).removeprefix("data:image/png;base64,")
        elif part["type"] == "tool_use":
            yield "call", part["id"], part["name"], part["input"]
        elif part["type"] == "tool_result":
            yield from read_result(part["tool_use_id"], part["content"])
        else:
            assert part["type"] == "thinking"
            assert part["signature"] == SEAL


def read_result(call_id, content):
    first, *images = read_parts("result", content)
    return [("result", call_id, first[1]), *images]


def read(provider, body):
    """What a request shows the model, in order. It fails on what the provider would answer with a 400."""
    items, seen = body["input" if provider == "responses" else "messages"], []
    for item in items:
        if item.get("type") == "function_call":
            shown = [("call", item["call_id"], item["name"], json.loads(item["arguments"]))]
        elif item.get("type") == "function_call_output":
            shown = read_result(item["call_id"], item["output"])
        elif item.get("type") == "reasoning":
            assert item["encrypted_content"] == SEAL
            continue
        elif item["role"] == "tool":
            assert isinstance(item["content"], str)
            assert provider == "ollama" or seen[-1][0] in ("call", "result")
            shown = read_result(item["tool_call_id"], item["content"])
        else:
            shown = [*read_parts(item["role"], item["content"]), *(("image", data) for data in item.get("images", ()))]
            for call in item.get("tool_calls", ()):
                arguments = call["function"]["arguments"]
                arguments = arguments if provider == "ollama" else json.loads(arguments)
                shown.append(("call", call["id"], call["function"]["name"], arguments))
            if provider == "deepseek" and item["role"] == "assistant":
                assert isinstance(item["content"], str)
                assert isinstance(item["reasoning_content"], str)
        assert shown or provider == "deepseek", f"{item} is blank"
        seen += shown
    if provider == "anthropic":
        assert [item["role"] for item in items] == ["user", "assistant"] * (len(items) // 2) + ["user"]
    return numbered(provider, seen)


def numbered(provider, seen):
    """Calls by number in place of id, once the ids are known to be valid, distinct and answered in time."""
    ids, waiting, shown = [], set(), []
    for kind, *fields in seen:
        if kind == "call":
            assert re.fullmatch(TAKES.get(provider, ".+"), fields[0]) or fields[0] in IDS[provider]
            assert fields[0] not in ids or provider == "ollama"  # It goes by the tool's name.
            ids.append(fields[0])
            waiting.add(fields[0])
        elif kind == "result":
            waiting.remove(fields[0])
        elif kind != "image":
            assert not waiting
        if kind in ("call", "result"):
            fields[0] = len(ids) - ids[::-1].index(fields[0])
        if kind == "image":
            fields = [ImageBlock(base64.b64decode(fields[0]), "image/png")]
        # Labels and fillers are the adapter's own.
        if not re.match(r"Images from tool call|\(no answer\)", str(fields[0])):
            shown.append((kind, *fields))
    assert not waiting
    return shown


@pytest.fixture
async def ask(loopback):
    """`await ask(provider, history, response)` gives the reply, and the request that the provider got."""
    keyed = {"base_url": loopback.url, "api_key": "test-key"}
    custom = {api: {"base_url": loopback.url, "api": api, "discover": False} for api in ("chat", "responses")}
    loopback.always("/api/show", Response.of_json({"capabilities": ["completion", "tools", "vision", "thinking"]}))
    patches = [
        {"id": "llm-deepseek", "config": keyed},
        {"id": "llm-anthropic", "config": keyed},
        {"id": "llm-ollama", "config": {"base_url": loopback.url}},
        {"id": "llm-openai-compat", "config": {"providers": custom}},
    ]
    async with open_llm(patches) as llm:

        async def ask(provider, history, response=None, **settings):
            loopback.reply(response or answer(provider, "Done."))
            reply = await llm.generate(MODELS[provider], history, **{"tools": TOOLS, **settings})
            return reply, loopback.requests[-1]

        yield ask


@pytest.mark.parametrize(("first", "second"), list(itertools.product(MODELS, repeat=2)))
async def test_a_provider_goes_on_from_the_step_of_any_other(ask, first, second):
    look, open_file = IDS[first]
    calls = ToolCallBlock(look, "look", '{"zoom":2}'), ToolCallBlock(open_file, "read", '{"path":"é.txt"}')
    history = [Message.user("What is this?", PHOTO)]
    step, _ = await ask(first, history, answer(first, "Let me look.", calls))
    assert (step.message.reasoning, step.tool_calls) == (THOUGHT, list(calls))
    history += [step.message, Message.tool_result(open_file, "A cat."), Message.tool_result(look, "Shot.", SCREENSHOT)]

    reply, request = await ask(second, history)

    shown = [
        ("user", "What is this?"),
        ("image", PHOTO),
        ("assistant", "Let me look."),
        ("call", 1, "look", {"zoom": 2}),
        ("call", 2, "read", {"path": "é.txt"}),
        ("result", 2, "A cat."),
        ("result", 1, "Shot."),
        ("image", SCREENSHOT),
    ]
    sealed = first in ("chat", "responses", "anthropic")
    assert read(second, request.json) == shown
    assert (SEAL in request.body.decode()) == (sealed and first == second)
    assert (THOUGHT in request.body.decode()) == (first == second or second in ("deepseek", "ollama"))

    _, request = await ask(first, [*history, reply.message, Message.user("Sure?")])

    assert read(first, request.json) == [*shown, ("assistant", "Done."), ("user", "Sure?")]
    assert request.body.decode().count(SEAL) == sealed * (1 + (first == second))
    assert all(call_id in request.body.decode() for call_id in IDS[first])


def called(*ids):
    return Message.assistant(*(ToolCallBlock(call_id, "look", "{}") for call_id in ids))


def call(number):
    return "call", number, "look", {}


GO, result = Message.user("Go"), Message.tool_result
HISTORIES = {
    "user messages in a row": (
        [GO, Message.user("Quickly"), Message.user("Please")],
        [("user", "Go"), ("user", "Quickly"), ("user", "Please")],
    ),
    "user text right after results": (
        [GO, called("a"), result("a", "A"), Message.user("Stop"), Message.user("Now")],
        [("user", "Go"), call(1), ("result", 1, "A"), ("user", "Stop"), ("user", "Now")],
    ),
    "results in a row": (
        [GO, called("a", "b", "c"), result("a", "A"), result("b", "B", is_error=True), result("c")],
        [("user", "Go"), *map(call, (1, 2, 3)), ("result", 1, "A"), ("result", 2, "B"), ("result", 3, "(no output)")],
    ),
    "a summary and then a call": (
        [Message.user("Summary of the work so far."), called("z"), result("z", "Z")],
        [("user", "Summary of the work so far."), call(1), ("result", 1, "Z")],
    ),
    "an answer interrupted while reasoning": (
        [GO, Message.assistant(ReasoningBlock("Let me")), Message.user("Again")],
        [("user", "Go"), ("user", "Again")],
    ),
    "an answer interrupted after results": (
        [GO, called("a"), result("a", "A"), Message.assistant(ReasoningBlock("So")), Message.user("Again")],
        [("user", "Go"), call(1), ("result", 1, "A"), ("user", "Again")],
    ),
    "calls numbered afresh in each answer": (
        [GO, called("call_0"), result("call_0", "A"), called("call_0"), result("call_0", "B")],
        [("user", "Go"), call(1), ("result", 1, "A"), call(2), ("result", 2, "B")],
    ),
}


@pytest.mark.parametrize("provider", MODELS)
@pytest.mark.parametrize(("history", "shown"), HISTORIES.values(), ids=HISTORIES)
async def test_every_adapter_takes_what_an_agent_derives(ask, provider, history, shown):
    _, request = await ask(provider, history)

    assert read(provider, request.json) == shown


@pytest.mark.parametrize("provider", MODELS)
async def test_a_byte_of_a_file_name_that_is_not_utf8_is_sent_as_a_replacement(ask, provider):
    name = b"caf\xe9".decode(errors="surrogateescape")
    call = ToolCallBlock(name, "read", "{}")
    history = [Message.user(name), Message.assistant(call), Message.tool_result(name, name)]
    stop = [] if provider == "responses" else [name]

    _, request = await ask(provider, history, system=f"In {name}", stop=stop, tools=[ToolSchema("read", f"Of {name}")])

    assert all(f"{word} caf\ufffd" in request.body.decode() for word in ("In", "Of"))
    assert read(provider, request.json)[-1] == ("result", 1, "caf\ufffd")
