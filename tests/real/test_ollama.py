"""The Ollama adapter against Ollama."""

import pytest
from dsh_llm import LlmError, Message, ReasoningBlock, ToolCallBlock, open_llm
from pydantic import BaseModel

CONTEXT = 256


@pytest.fixture
async def llm(ollama_server, dsh_home, monkeypatch):
    monkeypatch.setenv("OLLAMA_HOST", ollama_server.removeprefix("http://"))
    async with open_llm([{"id": "llm-ollama", "config": {"context_window": CONTEXT}}]) as llm:
        yield llm


async def test_it_chats(llm):
    # How long the model talks differs from one processor to another, so it is stopped after a sentence.
    reply = await llm.generate("ollama/smol", "What is the capital of France?", temperature=0, max_tokens=40, stop=".")

    assert (reply.finish, "Paris" in reply.text) == ("stop", True)
    assert reply.usage.input_tokens > 0 < reply.usage.output_tokens


async def test_it_lists_the_local_models(llm):
    (model,) = await llm.list_models("ollama")

    assert (model.id, model.context_window, model.images, model.efforts) == ("smol:latest", CONTEXT, False, ())


async def test_a_model_that_is_not_there_says_how_to_get_it(llm):
    with pytest.raises(LlmError, match="ollama pull absent"):
        await llm.generate("ollama/absent", "Hi")


@pytest.mark.parametrize(
    "history",
    [
        pytest.param([Message.user("word " * 600)], id="one long prompt"),
        pytest.param(
            [*[Message.user("word " * 50), Message.assistant("Yes.")] * 12, Message.user("Hi")], id="many turns"
        ),
        pytest.param([Message.user("word " * 225 + "Write a long story.")], id="while answering"),
    ],
)
async def test_overflow_is_an_error_and_not_a_cut(llm, history):
    with pytest.raises(LlmError, match=f"{CONTEXT} tokens") as caught:
        await llm.generate("ollama/smol", history, temperature=0)

    assert caught.value.code == "CONTEXT_WINDOW_EXCEEDED"


async def test_it_takes_another_providers_history(llm):
    calls = ToolCallBlock("functions.f:0", "f", '{"a": 1e999}'), ToolCallBlock("b", "f", '{"a": ')
    results = Message.tool_result("functions.f:0"), Message.tool_result("b", "Not JSON.", is_error=True)
    history = [Message.user(""), Message.assistant(ReasoningBlock("Hmm."), *calls), *results, Message.user("Count.")]

    reply = await llm.generate("ollama/smol", history, temperature=0, max_tokens=2)

    assert (reply.finish, reply.usage.output_tokens) == ("max-tokens", 2)


async def test_an_answer_follows_its_schema(llm):
    class Capital(BaseModel):
        city: str

    reply = await llm.generate("ollama/smol", "What is the capital of France?", output=Capital, temperature=0)

    assert reply.output == Capital(city="Paris")
