"""Each endpoint's rules for a request: those that give a 400, or are silently ignored."""

import pytest
from dsh_llm import ForceTool, ImageBlock, LlmError, Message, ReasoningBlock, ToolCallBlock, ToolSchema
from dsh_llm_openai_compat.presets import PRESETS
from dsh_testkit import Response, chat

TOOLS = [ToolSchema("add"), ToolSchema("sub")]
ON_CHAT = {"api": "chat"}
CLOSED = {"type": "object", "properties": {"a": {"type": "string"}}, "required": ["a"], "additionalProperties": False}
CALLS = [ToolCallBlock("functions.add:0", "add", "{}"), ToolCallBlock("toolu_" + "x" * 70, "add", "{}")]
FOREIGN = [
    Message.user("Add."),
    Message("assistant", (ReasoningBlock("Hm."), *CALLS), "other", "model"),
    *(Message.tool_result(call.id, "5") for call in CALLS),
    Message.user("Thanks."),
]


@pytest.mark.parametrize("name", PRESETS)
async def test_a_preset_needs_only_its_key(name, routes, send):
    async with routes() as llm:
        request = await send(llm, f"{name}/any")

    assert request.path.startswith(f"/{name}/v1/")
    assert request.headers["authorization"] == f"Bearer key-of-{name}"


async def test_a_plain_request_holds_nothing_unasked(body):
    assert await body("chat/m", system="Be brief.", session_id="private") == {
        "model": "m",
        "stream": True,
        "stream_options": {"include_usage": True},
        "messages": [{"role": "system", "content": "Be brief."}, {"role": "user", "content": "Hi"}],
    }
    assert await body("responses/m", system="Be brief.", session_id="private") == {
        "model": "m",
        "stream": True,
        "store": False,
        "include": ["reasoning.encrypted_content"],
        "instructions": "Be brief.",
        "input": [{"type": "message", "role": "user", "content": [{"type": "input_text", "text": "Hi"}]}],
    }


@pytest.mark.parametrize(
    ("model", "config", "field"),
    [
        ("openai/gpt-5", ON_CHAT, "max_completion_tokens"),
        ("azure/my-deployment", ON_CHAT, "max_completion_tokens"),
        ("openai/gpt-5", None, "max_output_tokens"),
        ("azure/Mistral-large", None, "max_tokens"),
        ("openrouter/any", None, "max_tokens"),
    ],
)
async def test_the_output_cap_goes_in_the_field_that_is_read(model, config, field, body):
    sent = await body(model, config=config, max_tokens=99)

    assert {name: value for name, value in sent.items() if name.startswith("max_")} == {field: 99}


@pytest.mark.parametrize(
    ("model", "config", "settings", "field"),
    [
        ("openai/o3", ON_CHAT, {"temperature": 0}, "temperature"),
        ("openai/gpt-6.2-sol", None, {"temperature": 0.5}, "temperature"),
        ("kimi/kimi-k2.6", None, {"temperature": 0.5}, "temperature"),
        ("openai/gpt-5.4", ON_CHAT, {"tools": TOOLS, "reasoning_effort": "low"}, "reasoning_effort"),
        ("openai/gpt-6.2-sol", ON_CHAT, {"tools": TOOLS}, "tools"),
        ("openai/gpt-4o", ON_CHAT, {"stop": list("abcde")}, "stop"),
        ("openai/o3", ON_CHAT, {"stop": ["a"]}, "stop"),
        ("responses/any", None, {"stop": ["a"]}, "stop"),
        ("glm/glm-5.3", None, {"reasoning_effort": "off"}, "reasoning_effort"),
        ("glm/glm-5.4", {"reasoning_effort": "off"}, {}, "reasoning_effort"),
        ("glm/glm-5.4", None, {"tools": TOOLS, "tool_choice": "required"}, "tool_choice"),
        ("kimi/kimi-k2.6", None, {"tools": TOOLS, "tool_choice": ForceTool("add")}, "tool_choice"),
        ("chat/any", None, {"reasoning_effort": "high"}, "reasoning_effort"),
        ("groq/any", {"output_schema": "none"}, {"output_schema": CLOSED}, "output_schema"),
        ("glm/glm-5.3", None, {"prompt": Message.user(ImageBlock(b"x", "image/png"))}, "messages"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_unsent(model, config, settings, field, body, posts):
    with pytest.raises(LlmError, match=f"`{field}` is not supported") as caught:
        await body(model, config=config, **settings)

    assert (caught.value.code, posts()) == ("UNSUPPORTED", [])


@pytest.mark.parametrize(
    ("model", "config", "settings", "expected"),
    [
        ("openai/gpt-5.6-sol", ON_CHAT, {"tools": TOOLS}, {"reasoning_effort": "none"}),
        ("openai/gpt-5.6-sol", None, {"tools": TOOLS, "reasoning_effort": "low"}, {"reasoning": {"effort": "low"}}),
        ("openai/gpt-5.4", None, {"temperature": 0, "reasoning_effort": "off"}, {"temperature": 0}),
        ("openai/gpt-5.4", None, {"purpose": "session-title"}, {"reasoning": {"effort": "none"}}),
        ("openai/gpt-5", None, {}, {"store": False, "include": ["reasoning.encrypted_content"], "reasoning": None}),
        ("openai/gpt-4o", ON_CHAT, {"stop": list("abcd")}, {"stop": list("abcd")}),
        ("openai/o3", {"reasoning_effort": "low", "max_tokens": 50}, {}, {"max_output_tokens": 50}),
        (
            "openai/o3",
            {"reasoning_effort": "low", "extra_body": {"reasoning": {"summary": "auto"}, "store": None}},
            {},
            {"reasoning": {"summary": "auto", "effort": "low"}, "store": None},
        ),
        ("azure/Mistral-large", None, {}, {"stream_options": None}),
        ("mistral/any", None, {}, {"stream_options": None}),
        ("kimi/kimi-k2.6", None, {"temperature": 1}, {"temperature": None}),
        ("kimi/kimi-k2.6", None, {"reasoning_effort": "off"}, {"thinking": {"type": "disabled"}}),
        ("glm/glm-5.4", None, {}, {"thinking": {"type": "enabled", "clear_thinking": False}}),
        ("glm/glm-5.4", None, {"tools": TOOLS, "tool_choice": "none"}, {"tools": None, "tool_choice": None}),
        ("openrouter/any", None, {"reasoning_effort": "off"}, {"reasoning": {"effort": "none"}}),
        ("qwen/qwen-plus", None, {"reasoning_effort": "on"}, {"enable_thinking": True}),
        ("vllm/any", None, {"reasoning_effort": "off"}, {"chat_template_kwargs": {"enable_thinking": False}}),
        ("groq/any", {"efforts": {"deep": {"budget": 9}}}, {"reasoning_effort": "deep"}, {"budget": 9}),
        ("responses/any", None, {"tools": TOOLS, "tool_choice": "required"}, {"tool_choice": "required"}),
        (
            "responses/any",
            None,
            {"tools": TOOLS, "tool_choice": ForceTool("add")},
            {"tool_choice": {"type": "function", "name": "add"}},
        ),
    ],
)
async def test_an_option_is_put_as_the_endpoint_wants_it(model, config, settings, expected, body):
    sent = await body(model, config=config, **settings)

    assert {name: sent.get(name) for name in expected} == expected


async def test_a_server_that_ignores_a_named_choice_gets_that_tool_alone(body):
    sent = await body("llamacpp/any", tools=TOOLS, tool_choice=ForceTool("sub"))

    assert ([tool["function"]["name"] for tool in sent["tools"]], sent["tool_choice"]) == (["sub"], "required")


async def test_responses_tools_keep_their_optional_arguments(body):
    assert [tool["strict"] for tool in (await body("responses/any", tools=TOOLS))["tools"]] == [False, False]


@pytest.mark.parametrize(
    ("schema", "strict"),
    [
        (CLOSED, True),
        ({**CLOSED, "properties": {"a": {"type": "array", "items": CLOSED}}}, True),
        ({**CLOSED, "required": []}, False),
        ({**CLOSED, "properties": {"a": {"type": "object"}}}, False),
        ({**CLOSED, "properties": {"a": {"type": "string", "default": ""}}}, False),
        ({"type": "array", "items": CLOSED}, False),
    ],
)
async def test_a_schema_is_strict_only_where_that_would_be_accepted(schema, strict, body):
    spec = {"name": "answer", "schema": schema, "strict": strict}

    on_chat = await body("chat/any", output_schema=schema)
    on_responses = await body("responses/any", output_schema=schema)

    assert on_chat["response_format"] == {"type": "json_schema", "json_schema": spec}
    assert on_responses["text"] == {"format": {"type": "json_schema", **spec}}


async def test_an_endpoint_with_only_a_json_mode_is_told_the_schema(body):
    sent = await body("glm/any", system="Be brief.", output_schema=CLOSED)

    assert sent["response_format"] == {"type": "json_object"}
    assert sent["messages"][0]["content"].startswith("Be brief.")
    assert '"additionalProperties": false' in sent["messages"][0]["content"]


@pytest.mark.parametrize(
    ("route", "expected"),
    [
        ("mistral", {}),
        ("groq", {}),
        ("chat", {}),
        ("kimi", {"reasoning_content": "Hm."}),
        ("glm", {"reasoning_content": "Hm."}),
        ("vllm", {"reasoning": "Hm."}),
    ],
)
async def test_foreign_reasoning_goes_only_where_it_is_wanted(route, expected, body):
    assistant = (await body(f"{route}/any", FOREIGN))["messages"][1]

    assert {name: value for name, value in assistant.items() if "reason" in name} == expected


async def test_kimi_gets_reasoning_even_on_a_call_that_had_none(body):
    history = [Message.user("Add."), Message.assistant(CALLS[0]), Message.tool_result(CALLS[0].id, "5")]

    assert (await body("kimi/kimi-k3", history))["messages"][1]["reasoning_content"] == " "


async def test_content_is_null_only_beside_calls(body):
    sent = await body("chat/any", [*FOREIGN, Message.assistant(ReasoningBlock("Hm.")), Message.user("Well?")])

    assert [message["content"] for message in sent["messages"] if message["role"] == "assistant"] == [
        None,
        "(no answer)",
    ]


async def test_gemini_gets_the_stand_in_signature_on_the_first_foreign_call(body):
    first, second = (await body("gemini/any", FOREIGN))["messages"][1]["tool_calls"]

    assert first["extra_content"] == {"google": {"thought_signature": "skip_thought_signature_validator"}}
    assert "extra_content" not in second


@pytest.mark.parametrize("empty", [Response(), chat.reply()], ids=["no body", "no content"])
async def test_an_empty_answer_from_lm_studio_is_an_overflow(empty, routes, server):
    server.reply(empty)
    async with routes() as llm:
        with pytest.raises(LlmError) as caught:
            await llm.generate("lmstudio/any", "Hi")

    assert caught.value.code == "CONTEXT_WINDOW_EXCEEDED"


async def test_a_cut_answer_from_lm_studio_is_no_overflow(routes, server):
    server.reply(Response([chat.text("It is")]))
    async with routes() as llm:
        with pytest.raises(LlmError) as caught:
            await llm.generate("lmstudio/any", "Hi")

    assert caught.value.code == "STREAM_CLOSED"


async def test_llama_cpp_without_jinja_is_not_retried(routes, server):
    server.reply(Response.of_json({"error": {"code": 500, "message": "tools param requires --jinja flag"}}, 500))
    async with routes() as llm:
        with pytest.raises(LlmError, match="--jinja") as caught:
            await llm.generate("llamacpp/any", "Hi", tools=TOOLS)

    assert caught.value.failure.permanent


async def test_llama_cpp_gets_a_schema_in_the_one_field_that_it_reads(body):
    sent = await body("llamacpp/any", config={"api": "responses"}, output_schema=CLOSED)

    assert sent["response_format"]["json_schema"]["schema"] == CLOSED
    assert '"additionalProperties": false' in sent["instructions"]


@pytest.mark.parametrize(
    ("route", "cap", "finish"), [("llamacpp", 5, "max-tokens"), ("llamacpp", 6, "stop"), ("responses", 5, "stop")]
)
async def test_the_token_count_shows_a_cut_that_llama_cpp_does_not_report(route, cap, finish, routes, server, wire):
    server.reply(wire.reply(wire.message("Once"), usage={"output_tokens": 5}))
    async with routes(llamacpp={"api": "responses"}) as llm:
        assert (await llm.generate(f"{route}/any", "Hi", max_tokens=cap)).finish == finish
