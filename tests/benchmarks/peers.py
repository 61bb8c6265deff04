"""The peers' side of each benchmark, each used in its cheapest documented way that streams."""

import json

from timing import add, main

HISTORY = [{"role": "user", "content": "Go"}]


def openai_client(url):
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=f"{url}/v1", api_key="bench")


async def openai_chat(url):
    async def ask(model):
        parts = []
        async for chunk in await client.chat.completions.create(model=model, messages=HISTORY, stream=True):
            delta = chunk.choices[0].delta
            parts.append(delta.tool_calls[0].function.arguments if delta.tool_calls else delta.content or "")
        return "".join(parts)

    async with openai_client(url) as client:
        yield ask


async def openai_responses(url):
    async def ask(model):
        events = await client.responses.create(model=model, input="Go", stream=True)
        return "".join([event.delta async for event in events if event.type.endswith(".delta")])

    async with openai_client(url) as client:
        yield ask


async def anthropic(url):
    from anthropic import AsyncAnthropic

    async def ask(model):
        events = await client.messages.create(model=model, messages=HISTORY, max_tokens=99, stream=True)
        deltas = [event.delta async for event in events if event.type == "content_block_delta"]
        return "".join(delta.text if delta.type == "text_delta" else delta.partial_json for delta in deltas)

    async with AsyncAnthropic(base_url=url, api_key="bench") as client:
        yield ask


async def ollama(url):
    from ollama import AsyncClient

    client = AsyncClient(url)

    async def ask(model):
        parts = []
        async for part in await client.chat(model, HISTORY, stream=True):
            calls = part.message.tool_calls
            parts.append(
                json.dumps(calls[0].function.arguments, separators=(",", ":")) if calls else part.message.content
            )
        return "".join(parts)

    yield ask


async def pydantic_ai(url):
    from pydantic_ai import Agent, UsageLimits
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    provider = OpenAIProvider(openai_client=openai_client(url))

    async def ask(model):
        agent = Agent(OpenAIChatModel(model, provider=provider), tools=[add])
        async with agent.run_stream("Go", usage_limits=UsageLimits(request_limit=None)) as run:
            return "".join([text async for text in run.stream_text(delta=True, debounce_by=None)])

    yield ask


async def openai_agents(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled

    set_tracing_disabled(True)
    client, tool = openai_client(url), function_tool(add)

    async def ask(model):
        run = Runner.run_streamed(
            Agent("bench", model=OpenAIChatCompletionsModel(model, client), tools=[tool]), "Go", max_turns=10_000
        )
        async for _ in run.stream_events():
            pass
        return run.final_output

    yield ask


async def langgraph(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    async def ask(model):
        agent = create_agent(ChatOpenAI(model=model, base_url=f"{url}/v1", api_key="bench", streaming=True), [add])
        return (await agent.ainvoke({"messages": HISTORY}, {"recursion_limit": 100_000}))["messages"][-1].content

    yield ask


main({f.__name__: f for f in (openai_chat, openai_responses, anthropic, ollama, pydantic_ai, openai_agents, langgraph)})
