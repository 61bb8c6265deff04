"""The Anthropic adapter against llama.cpp's /v1/messages."""

import pytest
from dsh_llm import LlmError, open_llm


@pytest.fixture
def patches(llama_server):
    return [{"id": "llm-anthropic", "config": {"providers": {"local": {"base_url": llama_server}}}}]


async def test_a_tool_is_called_and_its_result_is_in_the_answer(weather_turn, patches):
    turn = await weather_turn("local/smol", patches)

    assert (turn.cities, turn.steps) == (["Paris"], 2)
    assert "23" in turn.answer
    assert turn.output_tokens > 0


async def test_the_route_alone_means_the_servers_model(patches):
    async with open_llm(patches) as llm:
        assert await llm.route("local") == ("local", "smol")


async def test_a_prompt_over_the_context_size_is_an_overflow(patches):
    async with open_llm(patches) as llm:
        with pytest.raises(LlmError) as caught:
            await llm.generate("local/smol", "word " * 3000)

    assert caught.value.code == "CONTEXT_WINDOW_EXCEEDED"
