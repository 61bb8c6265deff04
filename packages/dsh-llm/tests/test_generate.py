import copy
import pickle

import pytest
from dsh_llm import (
    Failure,
    Finish,
    ForceTool,
    LlmError,
    Message,
    ReasoningBlock,
    RetryPolicy,
    TextDelta,
    ToolSchema,
    Usage,
    UsageChunk,
)
from pydantic import BaseModel


async def test_generate_retries_without_doubling_text_and_counts_all_usage(serve, llm):
    serve(
        [TextDelta(0, "The ans"), UsageChunk(Usage(10, 1)), LlmError("cut", "STREAM_CLOSED")],
        [TextDelta(0, "The answer"), UsageChunk(Usage(10, 2)), Finish()],
    )
    reply = await llm.generate("fake/m", "Hi")
    assert (reply.text, reply.usage, reply.finish) == ("The answer", Usage(20, 3), "stop")


@pytest.mark.parametrize(
    ("error", "attempts"),
    [
        (LlmError("down", "SERVER"), 6),
        (LlmError("no", "AUTH"), 1),
        (LlmError("pay", "QUOTA"), 1),
        (LlmError("refused", "TRANSPORT", permanent=True), 1),
        (LlmError("tomorrow", "RATE_LIMIT", retry_after_ms=86_400_000), 1),
    ],
)
async def test_generate_gives_up_and_raises_the_failure(serve, llm, error, attempts):
    adapter = serve([error])
    with pytest.raises(LlmError) as caught:
        await llm.generate("fake/m", "Hi")
    assert (caught.value.failure, len(adapter.requests)) == (error.failure, attempts)


def test_delays_double_up_to_a_cap_and_retry_after_is_used_exactly():
    policy = RetryPolicy(max_retries=9)
    delays = [policy.delay(Failure("SERVER", ""), retries) for retries in range(7)]
    assert delays == pytest.approx([0.5, 1, 2, 4, 8, 10, 10], rel=0.1)
    assert max(delays) <= 10
    assert policy.delay(Failure("RATE_LIMIT", "", retry_after_ms=30_000), 0) == 30


class City(BaseModel):
    name: str


@pytest.mark.parametrize("text", ['{"name": "Oslo"}', '```json\n{"name": "Oslo"}\n```\n'])
async def test_output_is_asked_for_by_schema_and_validated(serve, llm, text):
    adapter = serve([TextDelta(0, text), Finish()], [TextDelta(0, '{"name": 5}'), Finish()])
    adapter.supports = {"output_schema"}
    assert (await llm.generate("fake/m", "Hi", output=City)).output == City(name="Oslo")
    assert adapter.requests[0].output_schema == City.model_json_schema()
    with pytest.raises(LlmError, match="not a valid City: name: Input should be a valid string"):
        await llm.generate("fake/m", "Hi", output=City)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"messages": []}, "one or more Message"),
        ({"messages": [{"role": "user", "content": "Hi"}]}, "one or more Message"),
        ({"tools": [print]}, "use an agent"),
        ({"max_tokens": 0}, "at least 1"),
        ({"max_tokens": "5"}, "a whole number"),
        ({"system": ["Be brief."]}, "must be text"),
        ({"output_schema": RetryPolicy}, "goes in `output`"),
        ({"temperature": float("nan")}, "from 0 up"),
        ({"tool_choice": "add"}, "ForceTool"),
        ({"tool_choice": "required"}, "no `tools`"),
        ({"tool_choice": ForceTool("x"), "tools": [ToolSchema("y")]}, "not in `tools`"),
    ],
)
def test_bad_options_are_refused_where_they_are_written(options, fields, message):
    with pytest.raises((TypeError, ValueError), match=message):
        options(**fields)


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"output": list[int]}, "a pydantic model's class"),
        ({"output": {"type": "object"}}, "goes in `output_schema`"),
        ({"output": RetryPolicy, "output_schema": {"type": "string"}}, "not both"),
    ],
)
async def test_a_bad_output_is_refused_before_a_request(llm, serve, fields, message):
    adapter = serve([Finish()])

    with pytest.raises((TypeError, ValueError), match=message):
        await llm.generate("fake/m", "Hi", **fields)

    assert adapter.requests == []


def test_one_stop_string_is_not_read_as_its_letters(options):
    assert options(stop="END").stop == ("END",)


def test_messages_hold_only_encodable_text_and_fitting_blocks():
    assert Message.user("a\udcff\ud83d\ude00").text == "a\ufffd😀"
    with pytest.raises(TypeError, match="not ReasoningBlock"):
        Message.user(ReasoningBlock("hm"))
    with pytest.raises(ValueError, match="goes in `system`"):
        Message("system", ("Be brief",))


async def test_an_adapter_gets_schemas_that_can_be_encoded(serve, llm):
    def schema(name):
        return {"properties": {name: {"enum": [name, 1, None]}}}

    adapter = serve([TextDelta(0, "{}"), Finish()])
    adapter.supports = frozenset({"tools", "output_schema"})
    file = "caf\udce9.txt"  # As Python lists a name that is not UTF-8.

    await llm.generate("fake/m", "Hi", tools=[ToolSchema("open", "", schema(file))], output_schema=schema(file))

    (request,) = adapter.requests
    assert request.tools[0].parameters == request.output_schema == schema("caf\ufffd.txt")


def test_messages_and_errors_cross_processes():
    message = Message.user("Hi")
    message.derived(lambda message: 1)
    assert pickle.loads(pickle.dumps(message)) == copy.deepcopy(message) == message
    error = pickle.loads(pickle.dumps(LlmError("busy", "SERVER", status=503)))
    assert (str(error), error.failure) == ("busy", Failure("SERVER", "busy", 503))
