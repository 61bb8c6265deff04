"""What MCP, ACP and OpenTelemetry cost, unused and in use."""

import asyncio
import json
import os
import re
import subprocess
import sys
import sysconfig
import tempfile
import time
from pathlib import Path

from dsh_testkit import LoopbackProvider, Response, call, chat
from rig import measure, table

RUNS = 15
STEPS = (10, 200)
OPTIONAL = re.compile(r"_?(editable_impl_)?(dsh_(mcp|acp|otel)|mcp|acp|agent_client_protocol|opentelemetry)")
START = "import site, sys; site.addsitedir(sys.argv.pop(1)); from dsh_cli.main import main; main()"
SERVER = """
from mcp.server.mcpserver import MCPServer

server = MCPServer("bench", log_level="ERROR")

@server.tool()
async def add(a: int, b: int) -> int:
    "Add two numbers."
    return a + b

server.run()
"""


def start_up(scratch):
    """Two views of this environment, of which one lacks the three packages and their libraries."""
    sites = [scratch / "without", scratch / "with"]
    for site in sites:
        site.mkdir()
        for item in Path(sysconfig.get_path("purelib")).iterdir():
            if site.name == "with" or not OPTIONAL.match(item.name):
                (site / item.name).symlink_to(item)
    yield f"CPU ms, best of {RUNS}", "Without them", "Installed, unused", "Ratio"
    for command in ("--help", "run -m echo Hi"):
        runs = [
            [measure([sys.executable, "-S", "-c", START, site, *command.split()]).seconds for site in sites]
            for _ in range(RUNS)
        ]
        bare, full = map(min, zip(*runs, strict=True))
        yield f"`dsh {command}`", f"{bare * 1000:.0f}", f"{full * 1000:.0f}", f"{full / bare:.2f}"


async def timed(ask, steps):
    await ask(2)
    began = time.process_time()
    assert await ask(steps) == "Done."
    return (time.process_time() - began) / steps


async def dsh(url, steps):
    from dsh_base import Harness

    servers = {"s": {"command": sys.executable, "args": ["-c", SERVER]}}
    route = {"id": "llm-deepseek", "config": {"base_url": url, "api_key": "none"}}
    async with Harness([route, {"id": "mcp", "config": {"servers": servers, "wait_seconds": 120}}]) as harness:

        async def ask(steps):
            agent = await harness.agent(f"deepseek/steps-{steps}")
            text = (await agent.run("Go")).text
            assert agent.session.derive_messages()[-2].content[0].text == str(steps)
            return text

        return await timed(ask, steps)


async def openai_agents(url, steps):
    from agents import Agent, OpenAIChatCompletionsModel, Runner, set_tracing_disabled
    from agents.mcp import MCPServerStdio
    from openai import AsyncOpenAI

    set_tracing_disabled(True)
    client, command = AsyncOpenAI(base_url=url, api_key="none"), {"command": sys.executable, "args": ["-c", SERVER]}
    async with MCPServerStdio(command, cache_tools_list=True, client_session_timeout_seconds=120) as server:

        async def ask(steps):
            agent = Agent("bench", model=OpenAIChatCompletionsModel(f"steps-{steps}", client), mcp_servers=[server])
            run = Runner.run_streamed(agent, "Go", max_turns=steps + 1)
            async for _ in run.stream_events():
                pass
            return run.final_output

        return await timed(ask, steps)


def answer(request):
    body, done = request.json, request.body.count(b'"tool_call_id"')
    if done == int(body["model"].removeprefix("steps-")):
        return chat.reply("Done.")
    return chat.reply(call(body["tools"][0]["function"]["name"], a=done, b=1))


def in_use():
    yield "CPU ms a step with an MCP call, best of 3", *(f"{n} steps" for n in STEPS)
    with LoopbackProvider() as server:
        server.always("/chat/completions", answer)
        server.always("/models", Response.of_json({"data": []}))
        server.always("", Response())
        traced = {"OTEL_EXPORTER_OTLP_ENDPOINT": server.url}
        rows = (("dsh", dsh, {}), ("dsh, with telemetry on", dsh, traced), ("OpenAI Agents", openai_agents, {}))
        for label, contestant, env in rows:
            commands = [[sys.executable, __file__, contestant.__name__, server.url, str(n)] for n in STEPS]
            best = [
                min(json.loads(subprocess.check_output(c, env=os.environ | env)) for _ in range(3)) for c in commands
            ]
            yield label, *(f"{seconds * 1000:.1f}" for seconds in best)


if __name__ == "__main__":
    if sys.argv[1:]:
        print(asyncio.run(globals()[sys.argv[1]](sys.argv[2], int(sys.argv[3]))))
    else:
        with tempfile.TemporaryDirectory() as folder:
            os.environ["DSH_HOME"] = os.path.join(folder, "home")
            os.environ["PYTHONPYCACHEPREFIX"] = os.path.join(folder, "bytecode")  # As an installation has it.
            os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
            os.chdir(folder)
            table(start_up(Path(folder)))
            table(in_use())
