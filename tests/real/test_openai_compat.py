"""llm-openai-compat against real llama.cpp, on both of its APIs."""

import pytest
from dsh_llm import ForceTool, ImageBlock, LlmError, Message, ReasoningBlock, ToolCallBlock, ToolSchema, open_llm
from pydantic import BaseModel

WEATHER = ToolSchema(
    "get_weather",
    "Get the current weather in a city",
    {"type": "object", "properties": {"city": {"type": "string"}}, "required": ["city"]},
)


@pytest.fixture(params=["chat", "responses"])
def patches(request, llama_server):
    providers = {"llamacpp": {"base_url": llama_server, "api": request.param}}
    return [{"id": "llm-openai-compat", "config": {"providers": providers}}]


async def test_an_agent_calls_its_tool_and_answers(patches, weather_turn):
    turn = await weather_turn("llamacpp/smol", patches)

    assert (turn.cities, turn.steps) == (["Paris"], 2)
    assert "23" in turn.answer
    assert turn.output_tokens > 0


async def test_the_model_and_its_window_come_from_the_server(patches):
    async with open_llm(patches=patches) as llm:
        (model,) = await llm.list_models("llamacpp")

    assert (model.id, model.context_window, model.images) == ("smol", 2048, False)


async def test_a_long_prompt_is_an_overflow(patches):
    async with open_llm(patches=patches) as llm:
        with pytest.raises(LlmError) as caught:
            await llm.generate("llamacpp", "word " * 3000)

    assert caught.value.code == "CONTEXT_WINDOW_EXCEEDED"


async def test_a_foreign_history_is_accepted(patches):
    call = ToolCallBlock("functions.get_weather:0", "get_weather", '{"city": Paris')
    history = [
        Message.user("Weather?"),
        Message("assistant", (ReasoningBlock("Hm."), call), "other", "model"),
        Message.tool_result(call.id, "Invalid JSON.", ImageBlock(b"\x89PNG", "image/png"), is_error=True),
        Message("assistant", (ReasoningBlock("Oh."),), "other", "model"),
        Message.user("Never mind."),
        Message.user("Say hello."),
    ]
    async with open_llm(patches=patches) as llm:
        reply = await llm.generate("llamacpp", history, tools=[WEATHER], tool_choice="none", max_tokens=4)

    assert reply.text


async def test_a_named_tool_is_called(patches):
    tools = [ToolSchema("get_time", "Get the time"), WEATHER]
    async with open_llm(patches=patches) as llm:
        reply = await llm.generate(
            "llamacpp",
            "What is the weather in Paris?",
            tools=tools,
            tool_choice=ForceTool("get_weather"),
            max_tokens=60,
        )

    assert reply.tool_calls[0].name == "get_weather"


async def test_an_answer_follows_its_schema(patches):
    class Verdict(BaseModel):
        is_true: bool

    async with open_llm(patches=patches) as llm:
        reply = await llm.generate("llamacpp", "Is ice cold?", output=Verdict, max_tokens=40)

    assert isinstance(reply.output, Verdict)


async def test_an_answer_cut_by_the_cap_says_so(patches):
    async with open_llm(patches=patches) as llm:
        reply = await llm.generate("llamacpp", "Tell a story.", max_tokens=2)

    assert reply.finish == "max-tokens"
