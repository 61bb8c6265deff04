import json

import pytest
from dsh_llm import (
    BlockEnd,
    Failure,
    Finish,
    FinishReason,
    ReasoningBlock,
    TextBlock,
    ToolCallBlock,
    Usage,
    UsageChunk,
    open_llm,
)
from dsh_testkit import ScriptedAdapter, call, cases

BODY = 'data: {"text": "é☃\\n"}\r\n\r\n'.encode() * 3
CALL = {"type": "tool-call", "id": "a", "name": "f", "arguments": "{}"}
EXPECT = {"finish": "tool-calls", "blocks": [{"type": "text", "text": "Hi"}, CALL], "usage": {"input_tokens": 1}}


def chunks(text="Hi", call_id="a", usage=1, finish="tool-calls"):
    blocks = [ReasoningBlock(""), TextBlock(text), ToolCallBlock(call_id, "f", "{}")]
    return [*map(BlockEnd, range(3), blocks), UsageChunk(Usage(usage)), Finish(FinishReason(finish))]


def test_cases_load_in_order_with_their_bytes_intact(tmp_path):
    (tmp_path / "sub").mkdir()
    for name in ("v1.5", "sub/b"):
        (tmp_path / f"{name}.body").write_bytes(BODY)
        (tmp_path / f"{name}.json").write_text(json.dumps({"status": 429, "headers": {"a": "b"}, "expect": EXPECT}))

    assert cases.load(tmp_path) == [cases.Case(name, BODY, EXPECT, 429, {"a": "b"}) for name in ("sub/b", "v1.5")]


def test_a_folder_with_no_cases_is_an_error(tmp_path):
    with pytest.raises(FileNotFoundError, match="no wire cases"):
        cases.load(tmp_path)


@pytest.mark.parametrize("body", [b"", b"x", BODY])
def test_a_split_is_repeatable_and_keeps_every_byte(body):
    case = cases.Case("a", body, EXPECT)
    for seed in range(50):
        assert case.response(seed) == case.response(seed)
        assert b"".join(piece for piece in case.response(seed).pieces if isinstance(piece, bytes)) == body


def test_splits_fall_inside_characters_and_line_ends():
    pieces = [
        p for seed in range(5) for p in cases.Case("a", BODY, EXPECT).response(seed).pieces if isinstance(p, bytes)
    ]

    assert any(0x80 <= piece[0] < 0xC0 for piece in pieces)
    assert any(piece.endswith(b"\r") for piece in pieces)


@pytest.mark.parametrize(
    ("change", "said"),
    [({"text": "Ho"}, "blocks"), ({"call_id": "b"}, "blocks"), ({"usage": 2}, "usage"), ({"finish": "stop"}, "finish")],
)
def test_a_difference_names_the_case_and_the_part(change, said):
    case = cases.Case("mine", BODY, EXPECT)
    case.compare(chunks())

    with pytest.raises(AssertionError, match=f"Case mine: {said}"):
        case.compare(chunks(**change))


def test_a_failure_is_compared_by_code_and_delay():
    case = cases.Case("mine", BODY, {"finish": "error", "code": "RATE_LIMIT", "retry_after_ms": 5})
    case.compare([Finish.failed(Failure("RATE_LIMIT", "No.", retry_after_ms=5))])

    with pytest.raises(AssertionError, match="code"):
        case.compare([Finish.failed(Failure("QUOTA", "No.", retry_after_ms=5))])
    with pytest.raises(AssertionError, match="retry_after_ms"):
        case.compare([Finish.failed(Failure("RATE_LIMIT", "No."))])


def test_invented_ids_and_calls_before_the_cap_are_not_compared():
    text, nameless = EXPECT["blocks"][0], {key: value for key, value in CALL.items() if key != "id"}

    cases.Case("a", BODY, {**EXPECT, "blocks": [text, nameless]}).compare(chunks(call_id="anything"))
    cases.Case("a", BODY, {**EXPECT, "finish": "max-tokens"}).compare(chunks(call_id="b", finish="max-tokens"))
    with pytest.raises(AssertionError, match="blocks"):
        cases.Case("a", BODY, {**EXPECT, "blocks": [text]}).compare(chunks())


async def test_a_result_that_depends_on_the_split_fails_with_its_seed(loopback):
    async with open_llm() as llm:
        # Each call has an id of its own, which is no difference.
        llm.register_adapter(["test"], ScriptedAdapter(call("f"), call("f"), call("f"), call("g")))

        with pytest.raises(AssertionError, match="Case mine: split with seed 2"):
            await cases.Case("mine", BODY, EXPECT).check_splits(llm, "test", loopback)
