"""dsh's side of each race."""

import functools

from dsh_base import Harness
from dsh_llm import GenerateOptions, Message, open_llm
from timing import add, main


def routes(url):
    compatible = {api: {"base_url": f"{url}/v1", "api": api} for api in ("chat", "responses")}
    return [
        {"id": "llm-deepseek", "config": {"base_url": url, "api_key": "bench"}},
        {"id": "llm-anthropic", "config": {"base_url": url, "api_key": "bench"}},
        {"id": "llm-ollama", "config": {"base_url": url}},
        {"id": "llm-openai-compat", "config": {"providers": compatible}},
        {"id": "agent-limits", "config": {"max_steps": 10_000}},
    ]


async def stream(provider, url):
    async def ask(model, parts):
        async for chunk in llm.stream(GenerateOptions(provider=provider, model=model, messages=[Message.user("Go")])):
            if chunk.type == "text-delta":
                parts.append(chunk.text)
            elif chunk.type == "tool-call-delta":
                parts.append(chunk.arguments_delta)
        assert chunk.reason.failure is None, chunk

    async with open_llm(routes(url)) as llm:
        yield ask


async def agent(url):
    async def ask(model, parts):
        async with await harness.agent(f"deepseek/{model}", tools=[add]) as agent:
            parts += [event.text async for event in agent.stream("Go") if event.type == "text-delta"]

    async with Harness(routes(url)) as harness:
        yield ask


async def transport(url):
    """The floor under dsh: its HTTP stack alone, with each read thrown away."""
    import httpx
    from httpx_aiohttp import HttpxAiohttpClient

    async def ask(model, parts):
        async with http.stream("POST", f"{url}/chat/completions", json={"model": model}) as response:
            async for _ in response.stream:
                parts.append("")

    async with HttpxAiohttpClient(timeout=None, limits=httpx.Limits(max_connections=None)) as http:
        yield ask


streams = {name: functools.partial(stream, name) for name in ("deepseek", "chat", "responses", "anthropic", "ollama")}
main({**streams, "agent": agent, "transport": transport})
