"""The peers' side of each race, each used in its cheapest documented way that streams."""

import json

from timing import add, main

HISTORY = [{"role": "user", "content": "Go"}]


def openai_client(url):
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=f"{url}/v1", api_key="bench")


async def read_chat(chunks, parts):
    async for chunk in chunks:
        delta = chunk.choices[0].delta
        parts.append(delta.tool_calls[0].function.arguments if delta.tool_calls else delta.content or "")


async def read_responses(events, parts):
    parts += [event.delta async for event in events if event.type.endswith(".delta")]


async def openai_chat(url):
    async def ask(model, parts):
        await read_chat(await client.chat.completions.create(model=model, messages=HISTORY, stream=True), parts)

    async with openai_client(url) as client:
        yield ask


async def openai_responses(url):
    async def ask(model, parts):
        await read_responses(await client.responses.create(model=model, input="Go", stream=True), parts)

    async with openai_client(url) as client:
        yield ask


async def anthropic(url):
    from anthropic import AsyncAnthropic

    async def ask(model, parts):
        events = await client.messages.create(model=model, messages=HISTORY, max_tokens=99, stream=True)
        deltas = [event.delta async for event in events if event.type == "content_block_delta"]
        parts += (delta.text if delta.type == "text_delta" else delta.partial_json for delta in deltas)

    async with AsyncAnthropic(base_url=url, api_key="bench") as client:
        yield ask


async def ollama(url):
    from ollama import AsyncClient

    client = AsyncClient(url)

    async def ask(model, parts):
        async for part in await client.chat(model, HISTORY, stream=True):
            calls = part.message.tool_calls
            parts.append(
                json.dumps(calls[0].function.arguments, separators=(",", ":")) if calls else part.message.content
            )

    yield ask


async def litellm(url, route):
    import litellm

    litellm.telemetry, litellm.suppress_debug_info = False, True
    where = {"api_base": f"{url}/v1" if route in ("openai", "responses") else url, "api_key": "bench", "stream": True}

    async def ask(model, parts):
        if route == "responses":
            await read_responses(await litellm.aresponses("Go", "openai/gpt-4o", user=model, **where), parts)
        else:
            await read_chat(await litellm.acompletion(f"{route}/{model}", HISTORY, max_tokens=99, **where), parts)

    yield ask


def pydantic_ai_model(url, route):
    if route == "anthropic":
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        return AnthropicModel, AnthropicProvider(base_url=url, api_key="bench")
    from pydantic_ai.models.openai import OpenAIChatModel, OpenAIResponsesModel
    from pydantic_ai.providers import infer_provider_class

    provider = infer_provider_class(route if route in ("deepseek", "ollama") else "openai")
    return OpenAIResponsesModel if route == "responses" else OpenAIChatModel, provider(openai_client=openai_client(url))


async def pydantic_ai(url, route=None):
    """With a route, its model layer alone; else its agent."""
    from pydantic_ai import Agent, ModelRequest, UsageLimits

    make, provider = pydantic_ai_model(url, route)

    async def ask_model(model, parts):
        from pydantic_ai.direct import model_request_stream

        async with model_request_stream(
            make(model, provider=provider), [ModelRequest.user_text_prompt("Go")]
        ) as events:
            async for event in events:
                if event.event_kind == "part_delta":
                    parts.append(event.delta.content_delta)
                elif event.event_kind == "part_start":
                    parts.append(event.part.content)

    async def ask_agent(model, parts):
        agent = Agent(make(model, provider=provider), tools=[add])
        async with agent.run_stream("Go", usage_limits=UsageLimits(request_limit=None)) as run:
            parts += [text async for text in run.stream_text(delta=True, debounce_by=None)]

    yield ask_model if route else ask_agent


async def openai_agents(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled

    set_tracing_disabled(True)
    client, tool = openai_client(url), function_tool(add)

    async def ask(model, parts):
        run = Runner.run_streamed(
            Agent("bench", model=OpenAIChatCompletionsModel(model, client), tools=[tool]), "Go", max_turns=10_000
        )
        async for _ in run.stream_events():
            pass
        parts.append(run.final_output)

    yield ask


async def langgraph(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    async def ask(model, parts):
        agent = create_agent(ChatOpenAI(model=model, base_url=f"{url}/v1", api_key="bench", streaming=True), [add])
        parts.append((await agent.ainvoke({"messages": HISTORY}, {"recursion_limit": 100_000}))["messages"][-1].content)

    yield ask


PEERS = openai_chat, openai_responses, anthropic, ollama, litellm, pydantic_ai, openai_agents, langgraph
main({peer.__name__: peer for peer in PEERS})
