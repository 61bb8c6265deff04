"""Run one contestant in this process: `SCRIPT NAME URL MODEL COPIES`. Prints its CPU time and what it received."""

import asyncio
import json
import sys
import time
from contextlib import asynccontextmanager


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def main(contestants):
    """A contestant is an async generator that yields `ask(model)`, which returns the whole answer."""
    name, url, model, copies = sys.argv[1:]

    async def run():
        async with asynccontextmanager(contestants[name])(url) as ask:
            if copies == "once":
                return print(await ask(model))
            await ask(f"{model.partition('-')[0]}-2")  # Imports and connections are not what is measured.
            start = time.process_time()
            answers = await asyncio.gather(*(ask(model) for _ in range(int(copies))))
            return print(json.dumps({"seconds": time.process_time() - start, "received": sum(map(len, answers))}))

    asyncio.run(run())
