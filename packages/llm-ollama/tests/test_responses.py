import pytest
from dsh_llm import LlmError, Usage
from dsh_testkit import Response, cases


async def test_thinking_text_and_calls_come_out_right_however_they_are_split(llm, loopback, wire):
    calls = [
        {"id": "call_a", "function": {"index": 0, "name": "read", "arguments": {"path": "é\n", "n": [1, 2.5, None]}}},
        {"function": {"name": "list", "arguments": None}},
    ]
    answer = wire.answer(
        {"thinking": "é☃"}, {"thinking": "😀", "content": "雪\u2028"}, {"content": "\n"}, {"tool_calls": calls}
    )
    blocks = [
        {"type": "reasoning", "text": "é☃😀"},
        {"type": "text", "text": "雪\u2028\n"},
        {"type": "tool-call", "id": "call_a", "name": "read", "arguments": '{"path":"é\\n","n":[1,2.5,null]}'},
        {"type": "tool-call", "name": "list", "arguments": "{}"},
    ]
    expect = {"finish": "tool-calls", "blocks": blocks, "usage": {"input_tokens": 12, "output_tokens": 3}}
    body = b"".join(answer.pieces)

    for name, form in [("plain", body), ("CRLF", body.replace(b"\n", b"\r\n\r\n")), ("no last newline", body[:-1])]:
        case = cases.Case(name, form, expect, headers=answer.headers)
        await case.check(llm, "ollama/m", loopback)
        await case.check_splits(llm, "ollama/m", loopback, seeds=10)


async def test_a_failure_has_its_code_however_it_is_split(llm, loopback, wire):
    said = wire.part(content="Hi")
    for response, code in [
        (wire.lines(said), "STREAM_CLOSED"),
        (Response([*wire.lines(said).pieces, b'{"message": {"con']), "STREAM_CLOSED"),
        (Response([*wire.lines(said).pieces, b"oops\n"]), "MALFORMED_RESPONSE"),
        (wire.lines(said, {"error": "model runner has unexpectedly stopped"}), "SERVER"),
        (wire.answer(), "EMPTY_RESPONSE"),
        (wire.answer({"tool_calls": [{"function": {"arguments": {}}}]}), "MALFORMED_RESPONSE"),
        (Response.of_json({"error": "the input length exceeds the context length"}, 400), "CONTEXT_WINDOW_EXCEEDED"),
        (Response.of_json({"error": "server busy, please try again"}, 503), "SERVER"),
    ]:
        case = cases.Case(code, b"".join(response.pieces), {"finish": "error", "code": code}, response.status)
        await case.check(llm, "ollama/m", loopback)
        await case.check_splits(llm, "ollama/m", loopback, seeds=3)


async def test_half_a_surrogate_pair_in_arguments_is_replaced(llm, loopback, wire):
    loopback.reply(wire.answer({"tool_calls": [{"function": {"name": "f", "arguments": {"a": "\ud83d"}}}]}, ascii=True))

    assert (await llm.generate("ollama/m", "Hi")).tool_calls[0].arguments == '{"a":"\ufffd"}'


async def test_length_is_the_output_cap_unless_the_context_filled_up(connect, loopback, wire):
    llm = await connect(context_window=100)
    loopback.reply(*[wire.answer({"content": "A"}, done_reason="length", eval_count=n) for n in (5, 88, 88)])

    short, exact = await llm.generate("ollama/m", "Hi"), await llm.generate("ollama/m", "Hi", max_tokens=88)
    with pytest.raises(LlmError, match="100 tokens filled up") as caught:
        await llm.generate("ollama/m", "Hi", max_tokens=500)

    assert (short.finish, exact.finish, short.usage) == ("max-tokens", "max-tokens", Usage(12, 5))
    assert caught.value.code == "CONTEXT_WINDOW_EXCEEDED"


async def test_too_little_memory_says_what_to_change_and_is_not_retried(llm, loopback):
    loopback.reply(Response.of_json({"error": "model requires more system memory (9 GiB) than is available"}, 500))

    with pytest.raises(LlmError, match=r"Lower `context_window` \(now 32,768\)") as caught:
        await llm.generate("ollama/m", "Hi")

    assert caught.value.failure.permanent


@pytest.mark.parametrize(("sent", "kept"), [("é", "é"), ("\ud83d", "\ufffd")], ids=["whole", "half a pair"])
async def test_arguments_keep_their_order_and_their_digits(llm, loopback, wire, sent, kept):
    call = {"function": {"name": "add", "arguments": {"z": 10**30 + 1, "a": sent}}}
    loopback.reply(wire.answer({"tool_calls": [call]}, ascii=True))

    (made,) = (await llm.generate("ollama/m", "Hi")).tool_calls

    assert made.arguments == f'{{"z":{10**30 + 1},"a":"{kept}"}}'
