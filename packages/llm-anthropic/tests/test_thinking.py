"""Thinking goes back exactly as it came, and only where it can be read."""

from dataclasses import replace

import pytest
from dsh_llm import Message, ReasoningBlock, ReplayState

CALL = {"type": "tool_use", "id": "toolu_1", "name": "read", "input": {}}
SIGNED = {"type": "thinking", "thinking": "Hmm. ", "signature": "c2lnbmVk"}
REDACTED = {"type": "redacted_thinking", "data": "aGlkZGVu"}


@pytest.fixture
def thought(llm, loopback, wire):
    """A message that thinks and then calls a tool."""

    async def message(model="anthropic", signature="c2lnbmVk", through=llm):
        loopback.reply(wire.answer(*wire.thinking(0, "Hmm. ", signature), *wire.call(1, "toolu_1", "read")))
        return (await through.generate(model, "Hi")).message

    return message


@pytest.fixture
def returned(send):
    """The blocks in which a message goes back."""

    async def blocks(message, model="anthropic", **settings):
        history = [Message.user("Hi"), message, Message.tool_result("toolu_1", "Done.")]
        return (await send(history, model, **settings)).json["messages"][1]["content"]

    return blocks


async def test_signed_redacted_and_textless_thinking_go_back_unchanged_and_in_order(llm, loopback, wire, returned):
    events = [*wire.thinking(0, "Hmm. ", "c2lnbmVk"), *wire.block(1, REDACTED), *wire.text(2, "Let me look.")]
    loopback.reply(wire.answer(*events, *wire.thinking(3, "", "ZW1wdHk="), *wire.call(4, "toolu_1", "read")))
    message = (await llm.generate("anthropic", "Hi")).message

    textless = {"type": "thinking", "thinking": "", "signature": "ZW1wdHk="}
    assert await returned(message) == [SIGNED, REDACTED, {"type": "text", "text": "Let me look."}, textless, CALL]
    assert message.reasoning == "Hmm. "


async def test_another_claude_gets_it_but_another_makers_model_does_not(thought, returned):
    claudes, others = await thought(), await thought("anthropic/glm")

    assert await returned(claudes, "anthropic/claude-opus-5") == [SIGNED, CALL]
    assert await returned(claudes, "anthropic/glm") == [CALL]
    assert await returned(others) == [CALL]


async def test_a_signature_stays_on_its_route(connect, loopback, thought, returned):
    llm = await connect(providers={"gateway": {"base_url": loopback.url}})
    message = await thought("gateway/claude-sonnet-5-6", through=llm)

    assert await returned(message, "gateway/claude-sonnet-5-6", through=llm) == [SIGNED, CALL]
    assert await returned(message, "anthropic/claude-sonnet-5-6", through=llm) == [CALL]


async def test_unsigned_thinking_goes_back_to_a_compatible_model_but_never_to_claude(thought, returned):
    assert await returned(await thought("anthropic/glm", ""), "anthropic/glm") == [SIGNED | {"signature": ""}, CALL]
    assert await returned(await thought("anthropic", "")) == [CALL]


async def test_a_providers_name_alone_does_not_make_reasoning_into_thinking(thought, returned):
    assert await returned(replace(await thought(), replay_state=None)) == [CALL]


async def test_state_that_does_not_fit_is_logged_and_left_out(thought, returned, caplog):
    good = await thought()
    state = good.replay_state
    for bad in [
        replace(good, content=(ReasoningBlock("Edited."), good.content[1])),
        replace(good, replay_state=ReplayState({"format": "other"}, state.blocks)),
        replace(good, replay_state=replace(state, blocks=state.blocks[:1])),
        replace(good, replay_state=replace(state, blocks=state.blocks[::-1])),
        replace(good, replay_state=replace(state, blocks=({**state.blocks[0], "signature": 7}, None))),
        replace(good, replay_state=replace(state, blocks=7)),
    ]:
        caplog.clear()
        assert await returned(bad) == [CALL]
        assert "INVALID_REPLAY_STATE" in caplog.text


async def test_a_message_never_ends_in_thinking(llm, loopback, wire, send):
    loopback.reply(wire.answer(*wire.thinking(0, "Hmm.", "c2ln"), *wire.call(1, "t", "f", "{"), reason="max_tokens"))
    cut = (await llm.generate("anthropic", "Hi")).message

    request = await send([Message.user("Hi"), cut, Message.user("Go on.")])

    assert [message["role"] for message in request.json["messages"]] == ["user"]


async def test_a_model_that_binds_thinking_to_its_history_is_asked_to_drop_what_is_stale(send):
    bound, unbound = await send(model="anthropic/claude-opus-5-5"), await send(model="anthropic/claude-opus-5")

    assert bound.json["thinking"]["block_binding"] == {"prefix_mismatch_behavior": "drop_block"}
    assert bound.headers["anthropic-beta"] == "thinking-binding-controls-2026-08-01"
    assert "block_binding" not in unbound.json["thinking"]
    assert "anthropic-beta" not in unbound.headers


async def test_that_can_be_turned_off_for_a_gateway_without_the_beta(connect, send):
    request = await send(through=await connect(drop_stale_thinking=False))

    assert "block_binding" not in request.json["thinking"]
    assert "anthropic-beta" not in request.headers


async def test_with_thinking_off_bound_thinking_is_left_out(thought, returned):
    model = "anthropic/claude-haiku-5-5"

    assert await returned(await thought(model), model, reasoning_effort="off") == [CALL]
