"""Tasks a CPU-second, for dsh with its log and results file, and for peers with neither. Prints Markdown tables.

A task has three steps: two tool calls and an answer. With --cluster it measures workers, PostgreSQL and Temporal.
"""

import argparse
import asyncio
import json
import os
import resource
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, asynccontextmanager
from pathlib import Path

from timing import add

HERE = Path(__file__).parent
MODEL, ANSWER = "steps-2", " word0 word1 word2"
PEERS = {"pydantic_ai": "pydantic-ai", "openai_agents": "OpenAI Agents", "langgraph": "LangGraph"}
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
        peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10)
        print(json.dumps([int(count) / (time.process_time() - start), peak]))


def one_process(url, peers, rounds):
    def measure(name, count, concurrency):
        python = sys.executable if name == "dsh" else peers / "bin" / "python"
        with tempfile.TemporaryDirectory() as home:
            command = [python, __file__, "contend", name, url, str(count), str(concurrency)]
            return json.loads(subprocess.check_output(command, env={"PATH": os.environ["PATH"], "HOME": home}))

    # A peer's connection pool may suffer at 500, so each also runs where that is no burden.
    runs = [("dsh", 1000, 500), ("dsh", 10_000, 500), ("dsh", 1000, 20)]
    runs += [(name, 1000, concurrency) for name in PEERS for concurrency in (500, 20)]
    taken = zip(*([measure(*run) for run in runs] for _ in range(rounds)), strict=True)
    medians = [[statistics.median(values) for values in zip(*results, strict=True)] for results in taken]
    yield "Harness", "Tasks", "Concurrency", "Tasks a CPU-second", "Peak memory", "dsh at 500 / this"
    for (name, count, concurrency), (rate, peak) in zip(runs, medians, strict=True):
        ratio = f"{medians[0][0] / rate:.1f}" if name in PEERS else ""
        yield PEERS.get(name, "dsh, log on"), f"{count:,}", str(concurrency), f"{rate:.0f}", f"{peak:.0f} MiB", ratio


def cpu_seconds(pid):
    """Of a process and its children, living or not. It needs Linux."""
    try:
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except FileNotFoundError:
        return 0
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def cluster(url, count=1000, workers=3):
    import psycopg
    from dsh_base import SyncHarness

    serving = runpy.run_path(str(HERE.parent / "cluster" / "servers.py"))["serving"]
    with serving() as servers, tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        os.environ["DSH_HOME"], database, patch = home, servers.database(), Path(home, "cluster.yml")
        Path(home, "tool.py").write_text(
            f"import sys\nsys.path.append({str(HERE.resolve())!r})\nfrom timing import add\n"
            "inject = ['tools']\ndef apply(ctx):\n    ctx.tools.register(add)\n"
        )
        rows = [
            {"name": "session-postgres", "config": {"url": database}},
            {"name": "task-runner-temporal", "config": {"address": servers.address}},
            {"name": "./tool.py"},
        ]
        route = {"id": "llm-deepseek", "config": {"base_url": url, "api_key": "bench"}}
        patch.write_text(json.dumps([{"id": "session-store", "disabled": True}, {"insert": rows}, route, PRICES]))
        parts = {"Workers": [], "`dsh batch`": [os.getpid()]}
        for _ in range(workers):
            command = [Path(sys.executable).with_name("dsh"), "worker", "-j", "50", "--patch", patch]
            worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(worker.terminate)
            parts["Workers"].append(worker.pid)
        parts |= {"PostgreSQL": [servers.postgres.process.pid], "Temporal": [servers.temporal.process.pid]}
        harness = stack.enter_context(SyncHarness([patch]))
        connection = stack.enter_context(psycopg.connect(database, autocommit=True))

        def run(count):
            tasks = (f"Go {n}" for n in range(count))
            tally = harness.call(lambda harness: harness.batch(tasks, f"deepseek/{MODEL}", concurrency=150))
            assert [result.text for result in tally.results] == [ANSWER] * count
            used = {name: sum(map(cpu_seconds, pids)) for name, pids in parts.items()}
            stored = (
                "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, pg_database_size(current_database())"
            )
            return time.monotonic(), used | {"`dsh batch`": time.process_time()}, connection.execute(stored).fetchone()

        (start, before, was), (end, after, now) = run(150), run(count)
    yield f"{count:,} tasks, {workers} workers, concurrency 150", "For each task"
    for name in parts:
        yield f"CPU of {name.replace('Workers', 'the workers')}", f"{(after[name] - before[name]) * 1e3 / count:.1f} ms"
    yield "Commits in PostgreSQL", f"{(now[0] - was[0]) / count:.1f}"
    yield "Growth of the database", f"{(now[1] - was[1]) / count / 1000:.1f} kB"
    yield (
        "Wall time, all on one machine",
        f"{(end - start) * 1e3 / count:.0f} ms, or {count / (end - start):.0f} tasks a second",
    )


def main():
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    if sys.argv[1:2] == ["contend"]:
        return asyncio.run(contend(*sys.argv[2:]))
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--peers", type=Path, help="the peers' virtual environment")
    parser.add_argument("--cluster", action="store_true", help="needs Linux and micromamba")
    parser.add_argument("--rounds", type=int, default=1)
    arguments = parser.parse_args()
    if not arguments.peers and not arguments.cluster:
        parser.error("give --peers, --cluster or both")
    with subprocess.Popen([sys.executable, HERE / "provider.py"], stdout=subprocess.PIPE, text=True) as provider:
        try:
            url = f"http://127.0.0.1:{int(provider.stdout.readline())}"
            tables = [one_process(url, arguments.peers, arguments.rounds)] if arguments.peers else []
            for header, *rows in [*tables, *([cluster(url)] if arguments.cluster else [])]:
                print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
                print("\n".join(f"| {' | '.join(row)} |" for row in rows), flush=True)
        finally:
            provider.terminate()
    return None


main()
