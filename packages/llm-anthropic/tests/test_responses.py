from pathlib import Path

import pytest
from dsh_llm import LlmError, ReasoningBlock, TextBlock, ToolCallBlock, Usage
from dsh_testkit import Response, cases


@pytest.mark.parametrize("case", cases.load(Path(__file__).parent / "quirks"), ids=str)
async def test_a_quirk_comes_out_right_however_it_is_split(case, llm, loopback):
    await case.check(llm, "anthropic", loopback)
    await case.check_splits(llm, "anthropic", loopback)


async def test_how_bytes_are_split_changes_neither_blocks_nor_signatures(llm, loopback, wire):
    events = [
        *wire.thinking(0, "é☃😀", "c2ln"),
        *wire.text(1, "雪\u2028", "\n😀"),
        *wire.call(2, "t", "f", '{"é', '":1}'),
    ]
    case = cases.Case("everything", b"".join(wire.answer(*events).pieces), {})

    assert (await case.play(llm, "anthropic", loopback))[-1].replay_state is not None
    await case.check_splits(llm, "anthropic", loopback, seeds=30)


@pytest.fixture
def read(llm, loopback):
    async def reply(response):
        loopback.reply(response)
        return await llm.generate("anthropic", "Hi")

    return reply


async def test_a_whole_message_in_place_of_a_stream_is_read(read):
    content = [
        {"type": "thinking", "thinking": "Hmm.", "signature": "c2ln"},
        {"type": "text", "text": "Looking."},
        {"type": "tool_use", "id": "t", "name": "read", "input": {"path": "é"}},
    ]
    usage = {"input_tokens": 5, "output_tokens": 9, "output_tokens_details": {"thinking_tokens": 2}}

    reply = await read(Response.of_json({"type": "message", "content": content, "usage": usage}))

    call = ToolCallBlock("t", "read", '{"path":"é"}')
    assert reply.message.content == (ReasoningBlock("Hmm."), TextBlock("Looking."), call)
    assert reply.message.replay_state.blocks[0]["signature"] == "c2ln"
    assert reply.usage == Usage(5, 9, reasoning_tokens=2)


async def test_input_in_the_start_event_gives_way_to_deltas(read, wire):
    start = {"type": "tool_use", "id": "t", "name": "f", "input": {"a": 1}}

    reply = await read(wire.answer(*wire.block(0, start, {"type": "input_json_delta", "partial_json": '{"a": 1}'})))

    assert (reply.tool_calls, reply.finish) == ([ToolCallBlock("t", "f", '{"a": 1}')], "tool-calls")


async def test_blocks_that_share_a_wire_index_stay_apart(read, wire):
    reply = await read(wire.answer(*wire.text(0, "A"), *wire.call(0, "1", "f"), *wire.call(0, "2", "g", "{ }")))

    assert reply.message.content == (TextBlock("A"), ToolCallBlock("1", "f", "{}"), ToolCallBlock("2", "g", "{ }"))


async def test_a_tool_that_the_server_ran_is_not_a_call(read, wire):
    search = wire.block(0, {"type": "server_tool_use", "id": "s"}, {"type": "input_json_delta", "partial_json": "{}"})

    reply = await read(wire.answer(*search, *wire.text(1, ""), *wire.text(2, "Found.")))

    assert reply.message.content == (TextBlock("Found."),)


async def test_an_emoji_split_between_events_is_joined(read, wire):
    assert (await read(wire.answer(*wire.text(0, "\ud83d", "\ude00"), ascii=True))).text == "😀"


async def test_zeros_at_the_end_do_not_erase_the_prompt_count(read, wire):
    end = {"type": "message_delta", "delta": {"stop_reason": "end_turn"}}

    reply = await read(wire.events(wire.START, *wire.text(0, "A"), end | {"usage": {"input_tokens": 0}}))

    assert reply.usage == Usage(12, 1)


async def test_the_output_cap_drops_a_half_written_call(read, wire):
    reply = await read(wire.answer(*wire.text(0, "A"), *wire.call(1, "t", "f", '{"a'), reason="max_tokens"))

    assert (reply.finish, reply.message.content) == ("max-tokens", (TextBlock("A"),))


@pytest.mark.parametrize(
    ("reason", "code"),
    [
        ("refusal", "CONTENT_FILTER"),
        ("model_context_window_exceeded", "CONTEXT_WINDOW_EXCEEDED"),
        ("schema_enforcement_failed", "INVALID_OUTPUT"),
    ],
)
async def test_a_stop_reason_that_is_a_failure_has_its_code_and_explanation(read, wire, reason, code):
    with pytest.raises(LlmError, match="Because") as caught:
        await read(wire.answer(*wire.text(0, "A"), reason=reason, stop_details={"explanation": "Because."}))

    assert caught.value.code == code


async def test_an_answer_that_cannot_be_used_is_an_error(read, wire):
    for response, code in [
        (wire.answer(), "EMPTY_RESPONSE"),
        (wire.answer(*wire.thinking(0, "", "c2ln")), "EMPTY_RESPONSE"),
        (wire.answer(*wire.call(0, "t", "")), "MALFORMED_RESPONSE"),
        (wire.answer(*wire.call(0, "t", "f", "{}")[1:]), "MALFORMED_RESPONSE"),
        (wire.events(wire.START, *wire.call(0, "t", "f", '{"a')[:2]), "STREAM_CLOSED"),
        (Response.of_json({"choices": []}), "MALFORMED_RESPONSE"),
        (Response.of_json({"type": "error", "error": {"type": "rate_limit_error"}}), "RATE_LIMIT"),
        (Response.of_json({"type": "error", "error": {"type": "overloaded_error"}}, 529), "SERVER"),
    ]:
        with pytest.raises(LlmError) as caught:
            await read(response)
        assert caught.value.code == code, response
