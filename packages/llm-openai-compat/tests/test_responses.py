"""Forms of a Responses stream beyond the stored quirks."""

import pytest
from dsh_llm import LlmError, ReasoningBlock, TextBlock, ToolCallBlock, Usage
from dsh_testkit import Response, chat


@pytest.fixture
def answer(routes, server):
    async def answer(*events):
        server.reply(events[0] if isinstance(events[0], Response) else Response(events))
        async with routes() as llm:
            return await llm.generate("responses/any", "Hi")

    return answer


@pytest.fixture
def end(wire):
    return wire.event("completed", response={"status": "completed", "output": []})


@pytest.mark.parametrize("index", [{}, {"output_index": 0}], ids=["no index", "always 0"])
async def test_interleaved_calls_are_told_apart_by_id(index, answer, wire, end):
    added = [wire.event("output_item.added", item=wire.call("", id=one, call_id=one), **index) for one in "ab"]
    pieces = [("a", '{"a"'), ("b", '{"b"'), ("a", ":1}"), ("b", ":2}")]
    deltas = [wire.event("function_call_arguments.delta", item_id=one, delta=text, **index) for one, text in pieces]

    reply = await answer(*added, *deltas, end)

    assert reply.tool_calls == [ToolCallBlock("a", "add", '{"a":1}'), ToolCallBlock("b", "add", '{"b":2}')]


async def test_ids_that_change_with_each_event_do_not_repeat_an_item(answer, wire):
    reply = await answer(
        wire.event("output_item.added", output_index=0, item=wire.message("", id="1")),
        wire.event("output_text.delta", output_index=0, item_id="2", delta="Good "),
        wire.event("output_text.delta", output_index=0, item_id="3", delta="day"),
        wire.event("output_item.done", output_index=0, item=wire.message("Good day.", id="4")),
        wire.event("completed", response={"output": [wire.message("Good day.", id="5")]}),
    )

    assert reply.message.content == (TextBlock("Good day."),)


async def test_summary_parts_become_paragraphs_of_one_block(answer, wire, end):
    reply = await answer(
        wire.event("reasoning_summary_text.delta", output_index=0, summary_index=0, delta="One."),
        wire.event("reasoning_summary_text.done", output_index=0, summary_index=0, text="One."),
        wire.event("reasoning_summary_text.done", output_index=0, summary_index=1, text="Two."),
        end,
    )

    assert reply.message.content == (ReasoningBlock("One.\n\nTwo."),)


async def test_an_emoji_split_between_events_is_whole(answer, wire):
    halves = [wire.event("output_text.delta", output_index=0, delta=half) for half in ("a\ud83d", "\ude00")]

    assert (await answer(*halves, *wire.reply(wire.message("a😀")).pieces)).text == "a😀"


async def test_one_json_document_is_an_answer_too(answer, wire):
    usage = {"input_tokens": 9, "output_tokens": 4, "input_tokens_details": {"cached_tokens": 2}}
    output = [wire.message("So."), wire.call({"a": 1})]

    reply = await answer(Response.of_json({"status": "completed", "output": output, "usage": usage}))

    assert reply.message.content == (TextBlock("So."), ToolCallBlock("call_1", "add", '{"a":1}'))
    assert reply.usage == Usage(7, 4, 2)


async def test_unknown_events_and_items_are_skipped(answer, wire):
    unknown = wire.event("novelty.delta", delta={"a": 1}, text=[], item={"type": "novelty", "content": 7})

    assert (await answer(unknown, *wire.reply({"type": "novelty"}, wire.message("So.")).pieces)).text == "So."


async def test_each_fault_has_its_code(answer, wire, end):
    call = wire.event("output_item.added", output_index=0, item=wire.call(""))
    half = wire.event("function_call_arguments.delta", output_index=0, delta='{"a"')
    faults = [
        ("STREAM_CLOSED", [call, half, chat.DONE]),
        ("MALFORMED_RESPONSE", [half, end]),
        ("MALFORMED_RESPONSE", [call, half, *wire.reply(wire.call('{"b": 1}')).pieces]),
        ("MALFORMED_RESPONSE", [chat.reply("Hello")]),
        ("MALFORMED_RESPONSE", [Response.of_json({"hello": 1})]),
        ("EMPTY_RESPONSE", [wire.reply(wire.reasoning(encrypted_content="secret"))]),
        ("CONTENT_FILTER", [wire.reply(wire.message("", content=[{"type": "refusal", "refusal": "No."}]))]),
        ("SERVER", [wire.reply(wire.message("So"), end="cancelled")]),
        ("QUOTA", [Response.of_json({"error": {"code": "insufficient_quota"}})]),
    ]
    codes = []
    for _, events in faults:
        with pytest.raises(LlmError) as caught:
            await answer(*events)
        codes.append(caught.value.code)

    assert codes == [code for code, _ in faults]
