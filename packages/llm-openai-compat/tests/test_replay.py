"""What an endpoint wants back goes to the model that made it, and to no other."""

import json
from dataclasses import replace

import pytest
from dsh_llm import Message, ReplayState
from dsh_testkit import Response, chat


@pytest.fixture
def follow_up(routes, server, send):
    """Gets `response` from `model`, and returns how that message is then sent to `to`."""

    async def follow_up(response, model, to=None, edit=None):
        server.reply(response)
        async with routes() as llm:
            message = (await llm.generate(model, "Hi")).message
            if state := message.replay_state:  # As a store would.
                stored = ReplayState(*json.loads(json.dumps([state.response, state.blocks])))
                message = replace(message, replay_state=edit(stored) if edit else stored)
            results = [Message.tool_result(call.id, "5") for call in message.tool_calls]
            sent = (await send(llm, to or model, [Message.user("Hi"), message, *results, Message.user("And?")])).json
        items = sent.get("messages") or sent["input"]
        return [item for item in items if item.get("role") not in ("user", "tool") and "output" not in item]

    return follow_up


@pytest.fixture
def turn(wire):
    thought = wire.reasoning(encrypted_content="secret", summary=[{"type": "summary_text", "text": "Hm."}])
    return [thought, wire.message("I will add.", phase="commentary"), wire.call()]


async def test_encrypted_reasoning_returns_with_its_id_and_the_items_after_it(follow_up, wire, turn):
    thought, message, call = await follow_up(wire.reply(*turn), "openai/gpt-5")

    assert (thought, call) == (turn[0], turn[2])
    assert (message["id"], message["phase"], message["content"][0]["text"]) == ("msg_1", "commentary", "I will add.")


async def test_another_model_gets_the_phase_but_no_reasoning_or_item_ids(follow_up, wire, turn):
    assert await follow_up(wire.reply(*turn), "openai/gpt-5", to="openai/gpt-5.5") == [
        {"type": "message", "role": "assistant", "content": "I will add.", "phase": "commentary"},
        {"type": "function_call", "call_id": "call_1", "name": "add", "arguments": "{}"},
    ]


async def test_another_route_gets_no_state_even_for_a_model_of_that_name(follow_up, wire, turn):
    sent = await follow_up(wire.reply(*turn), "openai/gpt-5", to="azure/gpt-5")

    assert [sorted(item) for item in sent] == [["content", "role", "type"], ["arguments", "call_id", "name", "type"]]


async def test_reasoning_with_only_an_id_and_a_summary_is_not_sent(follow_up, wire):
    thought = wire.reasoning(summary=[{"type": "summary_text", "text": "Hm."}])

    (call,) = await follow_up(wire.reply(thought, wire.call()), "responses/any")

    assert "id" not in call


async def test_plain_reasoning_returns_as_content(follow_up, wire):
    thought = wire.reasoning(content=[{"type": "reasoning_text", "text": "Hm."}])

    assert (await follow_up(wire.reply(thought, wire.call()), "responses/any"))[0] == thought


@pytest.mark.parametrize("calls", [0, 1], ids=["nothing follows", "its call is dropped"])
async def test_reasoning_is_never_sent_without_the_item_after_it(calls, follow_up, wire):
    items = [wire.message("So."), wire.reasoning(encrypted_content="secret"), *[wire.call('{"a')] * calls]
    cut = wire.reply(*items, end="incomplete", incomplete_details={"reason": "max_output_tokens"})

    assert await follow_up(cut, "responses/any") == [{"type": "message", "role": "assistant", "content": "So."}]


@pytest.mark.parametrize(("done", "expected"), [("whole", ("rs_1", "whole")), (None, ("rs_2", "last"))])
async def test_a_blob_is_whole_and_stays_with_the_id_it_came_with(done, expected, follow_up, wire):
    events = [
        wire.event("output_item.added", output_index=0, item=wire.reasoning(encrypted_content="part")),
        wire.event("output_item.done", output_index=0, item=wire.reasoning(encrypted_content=done)),
        wire.event(
            "completed", response={"output": [wire.reasoning(id="rs_2", encrypted_content="last"), wire.call()]}
        ),
    ]

    thought, _ = await follow_up(Response(events), "responses/any")

    assert (thought["id"], thought["encrypted_content"]) == expected


@pytest.mark.parametrize(
    "edit",
    [
        lambda state: replace(state, response={"api": "chat"}),
        lambda state: replace(state, blocks=state.blocks[1:]),
        lambda state: replace(state, blocks=[{"id": 7}] * len(state.blocks)),
        lambda state: replace(state, response=object()),
    ],
)
async def test_unusable_state_is_logged_and_left_out(edit, follow_up, wire, turn, caplog):
    sent = await follow_up(wire.reply(*turn), "openai/gpt-5", edit=edit)

    assert [item["type"] for item in sent] == ["message", "function_call"]
    assert "INVALID_REPLAY_STATE" in caplog.text


def thinking(finish="stop"):
    text = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
    deltas = [
        {"reasoning": "Let me ", "reasoning_details": [{**text, "text": "Let me ", "signature": ""}]},
        {"reasoning": "see.", "reasoning_details": [{**text, "text": "see."}]},
        {"reasoning_details": [{**text, "signature": "signed"}]},
        {"reasoning_details": [{"type": "reasoning.encrypted", "data": data, "index": 0} for data in "AB"]},
    ]
    return Response([*map(chat.event, deltas), *chat.reply("Yes.", finish=finish).pieces])


async def test_reasoning_details_return_joined_and_signed(follow_up):
    (message,) = await follow_up(thinking(), "openrouter/claude")

    assert "reasoning" not in message
    assert message["reasoning_details"] == [
        {
            "type": "reasoning.text",
            "format": "anthropic-claude-v1",
            "index": 0,
            "text": "Let me see.",
            "signature": "signed",
        },
        {"type": "reasoning.encrypted", "data": "A", "index": 0},
        {"type": "reasoning.encrypted", "data": "B", "index": 0},
    ]


@pytest.mark.parametrize(("finish", "to"), [("stop", "openrouter/gemini"), ("length", "openrouter/claude")])
async def test_reasoning_details_are_not_for_another_model_or_from_a_cut_reply(finish, to, follow_up):
    assert await follow_up(thinking(finish), "openrouter/claude", to) == [{"role": "assistant", "content": "Yes."}]


@pytest.mark.parametrize("field", ["reasoning", "reasoning_content"])
@pytest.mark.parametrize(("to", "echoed"), [("groq/thinker", True), ("groq/plain", False)])
async def test_reasoning_returns_in_its_own_field_to_its_own_model(field, to, echoed, follow_up):
    response = Response([chat.event({field: "Hm."}), *chat.reply("Yes.").pieces])

    (message,) = await follow_up(response, "groq/thinker", to)

    assert message == {"role": "assistant", "content": "Yes.", **({field: "Hm."} if echoed else {})}


async def test_geminis_signature_returns_on_the_call_that_had_it(follow_up):
    signed = {"google": {"thought_signature": "signed"}}
    function = {"name": "add", "arguments": "{}"}
    calls = [{"id": "a", "function": function, "extra_content": signed}, {"id": "b", "function": function}]
    response = Response([chat.text("So."), chat.event({"tool_calls": calls}, "stop"), chat.DONE])

    (message,) = await follow_up(response, "gemini/gemini-3")

    assert [call.get("extra_content") for call in message["tool_calls"]] == [signed, None]
