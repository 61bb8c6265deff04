"""Tasks a CPU-second, for dsh with its log and results file, and for peers with neither.

A task has three steps: two tool calls and an answer.
"""

import asyncio
import json
import os
import sys
import tempfile
import time
from contextlib import asynccontextmanager
from pathlib import Path

from rig import AGENT_PEERS, measure, program, provider, table
from timing import add

MODEL, ANSWER = "steps-2", " word0 word1 word2"
# On a model whose price is known, so that costs are added up as they would be.
PRICES = {"id": "prices", "config": {"models": {"deepseek": {"input": 1, "output": 1}}}}


async def dsh(url):
    from dsh_base import Harness

    async def many(count, concurrency):
        with tempfile.TemporaryDirectory() as folder:
            tasks, output = Path(folder, "tasks.jsonl"), Path(folder, "results.jsonl")
            with tasks.open("w") as file:
                file.writelines(f'{{"prompt": "Go {n}"}}\n' for n in range(count))
            await harness.batch(tasks, f"deepseek/{MODEL}", output=output, concurrency=concurrency, tools=[add])
            with output.open() as file:
                return sum(json.loads(line)["text"] == ANSWER for line in file)

    async with Harness([{"id": "llm-deepseek", "config": {"base_url": url, "api_key": "bench"}}, PRICES]) as harness:
        yield many


def pooled(ask):
    async def many(count, concurrency):
        left = iter(range(count))

        async def work():
            return sum([await ask(f"Go {n}") == ANSWER for n in left])

        return sum(await asyncio.gather(*(work() for _ in range(concurrency))))

    return many


def client(url):
    from openai import AsyncOpenAI

    return AsyncOpenAI(base_url=f"{url}/v1", api_key="bench")


# Each peer makes its agent once and uses it for all tasks, which is its cheapest way.


async def pydantic_ai(url):
    from pydantic_ai import Agent
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    agent = Agent(OpenAIChatModel(MODEL, provider=OpenAIProvider(openai_client=client(url))), tools=[add])

    async def ask(prompt):
        async with agent.run_stream(prompt) as run:
            return await run.get_output()

    yield pooled(ask)


async def openai_agents(url):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, function_tool, set_tracing_disabled

    set_tracing_disabled(True)
    agent = Agent("bench", model=OpenAIChatCompletionsModel(MODEL, client(url)), tools=[function_tool(add)])

    async def ask(prompt):
        run = Runner.run_streamed(agent, prompt)
        async for _ in run.stream_events():
            pass
        return run.final_output

    yield pooled(ask)


async def langgraph(url):
    from langchain.agents import create_agent
    from langchain_openai import ChatOpenAI

    agent = create_agent(ChatOpenAI(model=MODEL, base_url=f"{url}/v1", api_key="bench", streaming=True), [add])

    async def ask(prompt):
        return (await agent.ainvoke({"messages": [{"role": "user", "content": prompt}]}))["messages"][-1].content

    yield pooled(ask)


async def contend(name, url, count, concurrency):
    async with asynccontextmanager(globals()[name])(url) as many:
        await many(2, 1)  # Imports are not what is measured.
        start = time.process_time()
        assert await many(int(count), int(concurrency)) == int(count)
        print(int(count) / (time.process_time() - start))


def rows(url):
    yield "Harness", "Tasks", "Concurrency", "Tasks a CPU-second", "Peak memory"
    # A peer's connection pool may suffer at 500, so each also runs where that is no burden.
    runs = [("dsh", 1000, 500), ("dsh", 10_000, 500), ("dsh", 1000, 20)]
    runs += [(name, 1000, concurrency) for name in AGENT_PEERS for concurrency in (500, 20)]
    for name, count, concurrency in runs:
        command = [
            sys.executable if name == "dsh" else program("peers"),
            __file__,
            name,
            url,
            str(count),
            str(concurrency),
        ]
        with tempfile.TemporaryDirectory() as home:
            rate, _, peak = measure(command, env={"PATH": os.environ["PATH"], "HOME": home})
        yield AGENT_PEERS.get(name, name), f"{count:,}", str(concurrency), f"{float(rate):.0f}", f"{peak:.0f} MiB"


if __name__ == "__main__":
    if sys.argv[1:]:
        asyncio.run(contend(*sys.argv[1:]))
    else:
        with provider() as url:
            table(rows(url))
