"""Play one turn many times, each in a child that is killed at a seeded function call. Prints nothing.

`victim.py FOLDER COUNT` leaves FOLDER/0 to FOLDER/COUNT-1, each a dsh home with a file `ran` that names the tools that ran.
"""

import asyncio
import itertools
import os
import random
import signal
import sys
import threading
from pathlib import Path

from cordis.loader import boot
from dsh_agent import ToolCall, function_tool
from dsh_llm import BlockEnd, Finish, LlmAdapter, TextDelta, ToolCallBlock

STEPS = [["write"], ["read", "read", "read"], ["write", "read", "write"]]


class Planner(LlmAdapter):
    """Makes the calls of the first step that the history lacks, after checking the history as a provider would."""

    async def stream(self, options):
        calls = [call.id for message in options.messages for call in message.tool_calls]
        results = [b.tool_call_id for message in options.messages for b in message.content if b.type == "tool-result"]
        assert calls == results
        step = sum(bool(message.tool_calls) for message in options.messages)
        yield TextDelta(0, "Working" if step < len(STEPS) else "Done")
        for index, name in enumerate(STEPS[step] if step < len(STEPS) else (), 1):
            yield BlockEnd(index, ToolCallBlock(f"{step}-{index}", name, "{}"))
        yield Finish()


def act(call: ToolCall) -> str:
    with open(Path(os.environ["DSH_HOME"]) / "ran", "a") as ran:
        ran.write(f"{call.id}\n")
    return "ok"


async def turn(prompt, ready=lambda: None):
    async with boot("agent", patches=[{"id": "adapters", "disabled": True}]) as ctx:
        ctx.llm.register_adapter(["plan"], Planner())
        tools = [function_tool(act, name="write"), function_tool(act, name="read", parallel=True)]
        agent = await ctx.agents.create("plan/m", tools=tools, session=ctx.sessions.create(id="victim"))
        ready()
        await agent.run(prompt)
        sys.setprofile(None)
        return agent.session


def play(home, fatal):
    """The number of calls, in Python and in C and on every thread, that the turn made."""
    home.mkdir()
    (home / "ran").touch()
    os.environ["DSH_HOME"] = str(home)
    calls = itertools.count()

    def count(frame, event, argument):
        if next(calls) == fatal:
            os.kill(os.getpid(), signal.SIGKILL)

    asyncio.run(turn("Go", lambda: (sys.setprofile(count), threading.setprofile(count))))
    threading.setprofile(None)
    return next(calls)


if __name__ == "__main__":
    folder, chance = Path(sys.argv[1]), random.Random(9)
    play(folder / "warm", -1)
    length = play(folder / "whole", -1)
    for number in range(int(sys.argv[2])):
        for attempt in itertools.count():  # Threads make the length vary a little, so a late point can be missed.
            home, fatal = folder / f"try-{number}-{attempt}", chance.randrange(length)
            if (child := os.fork()) == 0:
                play(home, fatal)
                os._exit(0)
            if os.waitstatus_to_exitcode(os.waitpid(child, 0)[1]) == -signal.SIGKILL:
                home.rename(folder / str(number))
                break
