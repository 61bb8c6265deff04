"""Any provider's history must make a request that the API accepts."""

import base64
import json
import random
import re
from dataclasses import replace

import pytest
from dsh_llm import ImageBlock, Message, ReasoningBlock, TextBlock, ToolCallBlock

PNG = ImageBlock(b"\x89PNG\r\n\x1a\n", "image/png")
BMP = ImageBlock(b"BM", "image/bmp")
HI = Message.user("Hi")
IDS = ["call_0", "functions.read:0", "call_1|fc_" + "x" * 400, "", "工具", 'a"b']
ARGUMENTS = ['{"a": 1}', "", " ", '{"a": ', "[1]", "null", '{"a": NaN}', '{"a": "\\ud83d"}', "{} {}", "[" * 5000]


def check_rules(messages):
    """What the API answers with a 400."""
    assert [message["role"] for message in messages] == ["user", "assistant"] * (len(messages) // 2) + ["user"]
    seen, waiting = set(), []
    for message in messages:
        blocks = message["content"]
        results = [block for block in blocks if block["type"] == "tool_result"]
        assert blocks
        assert blocks[: len(results)] == results
        assert sorted(result["tool_use_id"] for result in results) == sorted(waiting)
        assert all(block["type"] == "text" for r in results if r.get("is_error") for block in r["content"])
        assert all(result["content"] for result in results)
        waiting = [block["id"] for block in blocks if block["type"] == "tool_use"]
        for block in blocks + [inner for result in results for inner in result["content"]]:
            assert block["type"] != "thinking"
            assert block["type"] != "text" or block["text"].strip()
            assert block["type"] != "image" or block["source"]["media_type"] == "image/png"
            if block["type"] == "tool_use":
                assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", block["id"])
                assert re.fullmatch(r"[a-zA-Z0-9_-]{1,64}", block["name"])
                assert block["id"] not in seen
                json.dumps({**block["input"]}, allow_nan=False, ensure_ascii=False).encode()
                seen.add(block["id"])


def any_message(rng):
    def some(*choices):
        return rng.choices(choices, k=rng.randint(0, 3))

    calls = [ToolCallBlock(rng.choice(IDS), rng.choice(["read", "a.b", ""]), rng.choice(ARGUMENTS)) for _ in range(3)]
    return rng.choice(
        [
            Message.user(*some("Hi", "", " \n", PNG, BMP)),
            Message.tool_result(rng.choice(IDS), *some("Done.", "", PNG, BMP), is_error=rng.random() < 0.3),
            replace(Message.assistant(*some("Yes.", "", "\n\n", ReasoningBlock("Hmm."), *calls)), provider="other"),
        ]
    )


@pytest.mark.parametrize("seed", range(10))
async def test_any_history_is_valid_and_each_step_starts_with_the_bytes_of_the_last(send, seed):
    rng, history, before = random.Random(seed), [], b""
    for _ in range(12):
        history += [*(any_message(rng) for _ in range(rng.randint(0, 6))), Message.user("Go on.")]

        request = await send(history, system="Be brief.")

        check_rules(request.json["messages"])
        assert request.body.startswith(before.rstrip(b"]}"))
        history.append(Message.assistant("Fine."))
        before = request.body


async def test_parallel_results_share_one_turn_ahead_of_the_users_words(send):
    calls = Message.assistant(ToolCallBlock("a", "f", '{ "x" : 1.0 }'), ToolCallBlock("b", "f", ""))
    results = [Message.tool_result("a", "A", PNG), Message.user("Hurry."), Message.tool_result("b", is_error=True)]

    request = await send([HI, calls, *results])

    image = {"type": "base64", "media_type": "image/png", "data": base64.b64encode(PNG.data).decode()}
    first, second, words = request.json["messages"][2]["content"]
    assert first["content"] == [{"type": "text", "text": "A"}, {"type": "image", "source": image}]
    assert (first["tool_use_id"], second["tool_use_id"], second["is_error"]) == ("a", "b", True)
    assert words == {"type": "text", "text": "Hurry."}
    assert b'"input":{ "x" : 1.0 }' in request.body


async def test_a_foreign_id_that_repeats_still_pairs_each_call_with_its_result(send):
    history = [HI]
    for step in "123":
        history += [
            Message.assistant(ToolCallBlock(IDS[1], "f", f'{{"n": {step}}}')),
            Message.tool_result(IDS[1], step),
        ]

    blocks = [message["content"][0] for message in (await send(history)).json["messages"][1:]]

    asked = {call["id"]: str(call["input"]["n"]) for call in blocks[::2]}
    assert asked == {result["tool_use_id"]: result["content"][0]["text"] for result in blocks[1::2]}
    assert len(asked) == 3


async def test_invalid_arguments_and_a_result_without_its_call_are_still_shown(send):
    history = [Message.tool_result("gone", "Old."), Message.assistant(ToolCallBlock("a", "f", '{"x": ')), HI]

    orphan, call, missing = (await send(history)).json["messages"]

    assert orphan["content"][-1] == {"type": "text", "text": "Old."}
    assert call["content"][0]["input"] == {"invalid_json": '{"x": '}
    assert missing["content"][0]["is_error"]


async def test_an_images_type_is_taken_from_its_bytes(send):
    request = await send(Message.user(ImageBlock(b"\xff\xd8\xff\xe0", "image/png")))

    assert request.json["messages"][0]["content"][0]["source"]["media_type"] == "image/jpeg"


@pytest.mark.parametrize(("image", "why"), [(BMP, "image/bmp"), (replace(PNG, data=PNG.data * 2**20), "8,388,608")])
async def test_an_image_that_the_api_refuses_fails_a_prompt_but_not_later_steps(send, refusal, image, why):
    assert why in await refusal(Message.user(image))

    later = await send([Message.user(image), HI])

    assert why in later.json["messages"][0]["content"][0]["text"]


async def test_the_start_of_an_answer_is_sent_only_where_it_is_taken(send, refusal):
    history = [HI, Message.assistant(TextBlock("It is "))]

    request = await send(history, "anthropic/claude-haiku-4-5")

    assert request.json["messages"][-1] == {"role": "assistant", "content": [{"type": "text", "text": "It is"}]}
    assert "user message at the end" in await refusal(history, "anthropic/claude-opus-4-6")


async def test_a_message_is_encoded_once(send, monkeypatch):
    history, encoded, b64encode = [Message.user(PNG)], [], base64.b64encode
    monkeypatch.setattr(base64, "b64encode", lambda data: encoded.append(data) or b64encode(data))

    assert (await send(history)).body == (await send(history)).body
    assert encoded.count(PNG.data) == 1
