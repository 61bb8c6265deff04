"""How the agent and its log scale: long turns, a large session, and many sessions."""

import asyncio
import json
import os
import random
import statistics
import tempfile
import time
import tracemalloc

from dsh_base import Harness
from dsh_llm import Message, ToolCallBlock, Usage
from rig import DSH, measure, provider, table
from timing import add

WORDS = [f"{stem}{number}" for stem in ("alpha", "beta", "数据") for number in range(3000)]


async def long_turn(url, steps, *, traced):
    """Its CPU seconds, or if traced its peak bytes."""
    patches = [
        {"id": "llm-deepseek", "config": {"base_url": url, "api_key": "bench"}},
        {"id": "agent-limits", "config": {"max_steps": 10_000}},
    ]
    async with Harness(patches) as harness:
        await (await harness.agent("deepseek/steps-2", tools=[add])).run("Go")
        agent = await harness.agent(f"deepseek/steps-{steps}", tools=[add])
        if traced:
            tracemalloc.start()
        start = time.process_time()
        await agent.run("Go")
        seconds, peak = time.process_time() - start, tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        return peak if traced else seconds


async def fill(messages, sessions):
    chance = random.Random(1)

    def text(words):
        return " ".join(chance.choices(WORDS, k=words))

    async def write(count):
        session = harness.ctx.sessions.create()
        async with session.writing():
            for turn in range(1, count // 4 + 1):
                call = ToolCallBlock(f"call_{turn}", "read", json.dumps({"file_path": text(1)}))
                session.append("turn/start", turn=turn, model="echo/echo-default")
                session.append_message("user/message", Message.user(text(20)))
                for step, blocks in enumerate(([call], [text(50)]), 1):
                    session.append("step/start", turn=turn, step=step)
                    session.append_message("assistant/message", Message.assistant(*blocks), usage=Usage(9, 9))
                    if step == 1:
                        session.append("tool/call", call_id=call.id, name=call.name, arguments=call.arguments)
                        result = Message.tool_result(call.id, text(100))
                        session.append_message("tool/result", result, call_id=call.id, name=call.name, error=None)
                    session.append("step/end", turn=turn, step=step)
                session.append("turn/end", turn=turn, reason="completed")
        return session.id

    async with Harness() as harness:
        for _ in range(sessions // 500):
            await asyncio.gather(*(write(4) for _ in range(500)))
        return await write(messages)


def cpu(*arguments, rounds=5):
    return statistics.median(measure([DSH, *arguments]).seconds for _ in range(rounds))


def commands(messages, sessions):
    with tempfile.TemporaryDirectory() as home:
        os.environ["DSH_HOME"] = home
        os.chdir(home)
        session = asyncio.run(fill(messages, sessions))
        os.mkdir("work")
        os.chdir("work")
        return {
            "`dsh run --session`, on Echo": cpu("run", "--session", session, "Go"),
            "`dsh sessions list --json`": cpu("sessions", "list", "--json"),
            "`dsh sessions search`, the first time": cpu("sessions", "search", "alpha12", "数据", rounds=1),
            "`dsh sessions search`, later": cpu("sessions", "search", "beta7", "数据"),
            "`dsh sessions export`": cpu("sessions", "export", session),
            "`dsh sessions fork`": cpu("sessions", "fork", session, rounds=3),
            "`dsh sessions delete`": cpu("sessions", "delete", session, rounds=1),
        }


def turns():
    yield "One turn", "CPU a step", "Peak memory added, for each step"
    with provider() as url, tempfile.TemporaryDirectory() as os.environ["DSH_HOME"]:
        for steps in (200, 2000):
            seconds, peak = (asyncio.run(long_turn(url, steps, traced=traced)) for traced in (False, True))
            yield f"{steps:,} steps", f"{seconds * 1e3 / steps:.1f} ms", f"{peak / steps / 1024:.1f} KiB"


def stored():
    yield "Whole command", "One session of 4 messages", "10,000 messages, among 10,000 sessions"
    small, large = commands(4, 0), commands(10_000, 10_000)
    for label in small:
        yield label, f"{small[label]:.2f} s", f"{large[label]:.2f} s"


if __name__ == "__main__":
    table(turns())
    table(stored())
