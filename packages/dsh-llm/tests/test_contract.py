import pytest
from dsh_llm import (
    Assembler,
    BlockEnd,
    BlockStart,
    Failure,
    Finish,
    FinishReason,
    ImageBlock,
    LlmError,
    Message,
    ReasoningBlock,
    ReasoningDelta,
    ReplayState,
    StreamChunk,
    TextBlock,
    TextDelta,
    ToolCallBlock,
    ToolCallDelta,
    Usage,
    UsageChunk,
)


def test_the_contract_is_in_the_docstring():
    assert all(f"{rule}. " in StreamChunk.__doc__ for rule in range(1, 8))
    assert isinstance(TextDelta(0, "a"), StreamChunk)


async def test_consumers_see_a_start_deltas_and_an_end_for_every_block(serve, ask):
    raw = '{ "b":1.50,\n "a": "\\u00e9" }'
    serve(
        [
            ReasoningDelta(0, "hm"),
            UsageChunk(Usage(1, 2)),
            BlockEnd(1, TextBlock("whole")),
            ToolCallDelta(2, "c1", "add", raw[:5]),
            ToolCallDelta(2, "", "", raw[5:]),
            Finish(),
            TextDelta(3, "after the finish"),
        ]
    )
    assert await ask() == [
        BlockStart(0, "reasoning"),
        ReasoningDelta(0, "hm"),
        BlockStart(1, "text"),
        TextDelta(1, "whole"),
        BlockEnd(1, TextBlock("whole")),
        BlockStart(2, "tool-call"),
        ToolCallDelta(2, "c1", "add", raw[:5]),
        ToolCallDelta(2, "", "", raw[5:]),
        BlockEnd(0, ReasoningBlock("hm")),
        BlockEnd(2, ToolCallBlock("c1", "add", raw)),
        UsageChunk(Usage(1, 2)),
        Finish(FinishReason("tool-calls")),
    ]


async def test_calls_get_distinct_ids_and_empty_arguments_become_an_object(serve, llm):
    serve([ToolCallDelta(0, "", "a", ""), ToolCallDelta(1, "x", "b", " "), ToolCallDelta(2, "x", "c", "{}"), Finish()])
    calls = (await llm.generate("fake/m", "Hi")).tool_calls
    assert len({call.id for call in calls} - {""}) == 3
    assert [call.arguments for call in calls] == ["{}"] * 3


@pytest.mark.parametrize(
    ("rule", "script"),
    [
        (1, [TextDelta(0, "a")]),
        (1, ["plain text"]),
        (1, [UsageChunk(Usage()), UsageChunk(Usage())]),
        (1, [Finish("stop")]),
        (2, [ToolCallDelta(0, "c", "add", {"a": 1})]),
        (2, [ToolCallDelta(0, "c", "add", '{"a": 1}'), BlockEnd(0, ToolCallBlock("c", "add", '{"a":1}'))]),
        (3, [TextDelta(1, "a")]),
        (3, [TextDelta(0, None)]),
        (3, [TextDelta(0, "a"), ReasoningDelta(0, "b")]),
        (3, [BlockStart(0, "text"), BlockStart(0, "text")]),
        (3, [BlockEnd(0, TextBlock("a")), TextDelta(0, "b")]),
        (3, [TextDelta(0, "a"), BlockEnd(0, TextBlock("b"))]),
        (4, [Finish(FinishReason("error"))]),
        (7, [Finish(replay_state={"raw": 1})]),
    ],
)
async def test_a_broken_stream_ends_in_an_error_that_names_the_rule(serve, ask, rule, script):
    adapter = serve(script)
    failure = (await ask())[-1].reason.failure
    assert failure.code == "INVALID_STREAM"
    assert f"broke rule {rule} " in failure.message
    assert adapter.open == 0


@pytest.mark.parametrize(
    ("ending", "kind", "code"),
    [
        (LlmError("busy", "SERVER", status=503), "error", "SERVER"),
        (Finish.failed(Failure("CONTENT_FILTER", "no")), "error", "CONTENT_FILTER"),
        (LlmError("stopped", "ABORTED"), "aborted", "ABORTED"),
        (KeyError("bug"), "error", "UNKNOWN"),
    ],
)
async def test_both_error_paths_give_one_finish_after_the_usage(serve, ask, ending, kind, code):
    serve([TextDelta(0, "a"), UsageChunk(Usage(5)), ending])
    chunks = await ask()
    assert [chunk.type for chunk in chunks] == ["block-start", "text-delta", "usage", "finish"]
    assert (chunks[-1].reason.kind, chunks[-1].reason.failure.code) == (kind, code)


@pytest.mark.parametrize(
    ("field", "value"),
    [
        ("temperature", 0),
        ("max_tokens", 5),
        ("stop", ["x"]),
        ("tool_choice", "none"),
        ("output_schema", {}),
        ("reasoning_effort", "medium"),
        ("messages", [Message.user("See", ImageBlock(b"png", "image/png"))]),
    ],
)
async def test_an_option_that_cannot_be_honoured_is_refused_before_sending(serve, ask, field, value):
    adapter = serve([Finish()], efforts=("off", "high"))
    (finish,) = await ask(**{field: value})
    assert finish.reason.failure.code == "UNSUPPORTED"
    assert f"`{field}`" in finish.reason.failure.message
    assert adapter.requests == []


async def test_a_text_only_model_is_told_where_earlier_images_were(serve, ask):
    adapter, image = serve([Finish()]), ImageBlock(b"png", "image/png")
    history = [Message.user(image), Message.assistant(ToolCallBlock("c", "see", "{}")), Message.tool_result("c", image)]
    await ask(messages=history)
    first, _, result = adapter.requests[0].messages
    assert first.text == result.content[0].text == "[An image was here. This model cannot see images.]"
    assert history[0].content == (image,)


async def test_replay_state_returns_only_to_the_instance_that_owns_both_routes(serve, llm):
    state = ReplayState({"signature": "s"})
    owner = serve([TextDelta(0, "a"), Finish(replay_state=state)], routes=["one", "two"])
    other = serve([Finish()], routes=["three"])
    history = [Message.user("Hi"), (await llm.generate("one/m", "Hi")).message, Message.user("More")]
    await llm.generate("two/m", history)
    await llm.generate("three/m", history)
    kept, stripped = owner.requests[-1].messages[1], other.requests[-1].messages[1]
    assert (kept.replay_state, stripped.replay_state, stripped.provider) == (state, None, "one")


def assembled(*chunks):
    assembler = Assembler()
    for chunk in chunks:
        assembler.push(chunk)
    return assembler.message()


PARTS = (ReasoningDelta(0, " "), ToolCallDelta(1, "c", "add", "{}"), TextDelta(2, "a"))


def test_the_output_cap_drops_every_call_and_its_replay_entry():
    message = assembled(*PARTS, Finish(FinishReason("max-tokens"), ReplayState("r", ("x", "y", "z"))))
    assert message.content == (ReasoningBlock(" "), TextBlock("a"))
    assert message.replay_state == ReplayState("r", ("x", "z"))


def test_an_unfinished_reply_keeps_only_what_was_said():
    assert assembled(*PARTS) == Message.assistant("a")


def test_replay_state_that_does_not_fit_the_blocks_is_discarded():
    assert assembled(*PARTS, Finish(replay_state=ReplayState("r", ("x",)))).replay_state is None
