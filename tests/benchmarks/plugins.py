"""What the kernel costs: a chain of dependent plugins, mounted last first, and unmounted."""

import asyncio
import statistics
import time

from cordis import open_context, plugin
from rig import table


def link(number):
    return plugin(inject=[f"s{number - 1}"] if number else [])(lambda ctx: ctx.provide(f"s{number}", number))


async def chain(count):
    start = time.process_time()
    async with open_context() as ctx:
        fibers = [ctx.plugin(link(number)) for number in reversed(range(count))]
        await ctx.settled()
        assert all(fiber.state == "active" for fiber in fibers)
    return time.process_time() - start


def rows():
    yield "Chain of dependent plugins", "CPU to mount and unmount"
    for count in (100, 1000, 10_000):
        yield f"{count:,}", f"{statistics.median(asyncio.run(chain(count)) for _ in range(3)) * 1e3:,.0f} ms"


table(rows())
