"""Run one contestant in this process: `SCRIPT NAME[:VARIANT] URL MODEL COPIES`. Prints its CPU time and what it received."""

import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


class Watched(list):
    """The parts of an answer, and the longest wait for one."""

    def __init__(self):
        self.last, self.longest = time.monotonic(), 0

    def append(self, part):
        now = time.monotonic()
        self.last, self.longest = now, max(self.longest, now - self.last)
        list.append(self, part)


def main(contestants):
    """A contestant is an async generator that yields `ask(model, parts)`, which appends the answer to `parts`."""
    name, url, model, copies = sys.argv[1:]
    name, *variant = name.split(":")

    async def run():
        async with asynccontextmanager(contestants[name])(url, *variant) as ask:
            if copies == "once":
                await ask(model, parts := [])
                return print(*parts)
            await ask(f"{model.partition('-')[0]}-2", [])  # Imports and connections are not what is measured.
            began, start = time.monotonic(), time.process_time()
            answers = [Watched() if copies != "1" else [] for _ in range(int(copies))]
            await asyncio.gather(*(ask(model, parts) for parts in answers))
            result = {"seconds": time.process_time() - start, "received": sum(len("".join(a)) for a in answers)}
            if copies != "1":
                ends = [answer.last - began for answer in answers]
                result.update(first_done=min(ends), last_done=max(ends), longest_wait=max(a.longest for a in answers))
            return print(json.dumps(result))

    asyncio.run(run())
