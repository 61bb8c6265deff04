"""Open the SDK's client on a launch. Importing the SDK takes most of a second, so this module loads on first use."""

import logging
import os
from collections.abc import AsyncIterator, Callable
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from importlib.metadata import version
from typing import Any

import anyio
import httpx2
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from .launch import Launch

_TAIL_BYTES = 1 << 14

# The SDK logs each stray line of a server, and URLs with their secrets. Failures are reported by the connection.
for _logger in map(logging.getLogger, ("mcp.client", "client")):
    _logger.setLevel(_logger.level or logging.CRITICAL)


class Watch:
    """What a transport shows of its server besides messages."""

    def __init__(self, ended: Callable[[], None]) -> None:
        self.ended = ended
        self.stderr = bytearray()
        """Its end."""
        self.status = 0
        """Of the latest answer to a POST."""


@asynccontextmanager
async def open_client(launch: Launch, watch: Watch, changed: Callable[[], None]) -> AsyncIterator[Client]:
    async def notified(message: object) -> None:
        if isinstance(message, types.ToolListChangedNotification):
            changed()

    # A result is not checked against its schema: by then the tool has run, and the model should know.
    async with Client(
        _watched(launch, watch),
        message_handler=notified,
        client_info=types.Implementation(name="dsh", version=version("dsh-mcp")),
        validate_tool_results=False,
        cache=None,
    ) as client:
        yield client


@asynccontextmanager
async def _watched(launch: Launch, watch: Watch) -> AsyncIterator[Any]:
    """The SDK tells only a waiting call that its server has gone, so messages pass through here."""
    relayed, received = anyio.create_memory_object_stream[Any]()

    async def relay() -> None:
        with relayed, suppress(anyio.BrokenResourceError, anyio.ClosedResourceError):
            async for message in read:
                await relayed.send(message)
        watch.ended()

    with relayed, received:
        async with (
            (_stdio if launch.argv else _http)(launch, watch) as (read, write),
            anyio.create_task_group() as tasks,
        ):
            tasks.start_soon(relay)
            yield received, write
            tasks.cancel_scope.cancel()


@asynccontextmanager
async def _stdio(launch: Launch, watch: Watch) -> AsyncIterator[Any]:
    command, *args = launch.argv
    server = StdioServerParameters(command=command, args=args, env=dict(launch.env), cwd=launch.cwd)
    reading, writing = os.pipe()
    os.set_blocking(reading, False)

    def take() -> None:
        with suppress(BlockingIOError):
            watch.stderr += os.read(reading, 1 << 16)
            del watch.stderr[:-_TAIL_BYTES]

    async def drain() -> None:
        while True:
            await anyio.wait_readable(reading)
            take()

    async with AsyncExitStack() as stack:
        stack.callback(os.close, reading)
        stack.callback(take)
        errors = stack.enter_context(os.fdopen(writing, "w"))
        tasks = await stack.enter_async_context(anyio.create_task_group())
        stack.callback(tasks.cancel_scope.cancel)
        tasks.start_soon(drain)
        yield await stack.enter_async_context(stdio_client(server, errors))


@asynccontextmanager
async def _http(launch: Launch, watch: Watch) -> AsyncIterator[Any]:
    async def answered(response: httpx2.Response) -> None:
        if response.request.method == "POST":
            watch.status = response.status_code

    if launch.sse:
        async with sse_client(launch.url, dict(launch.headers), sse_read_timeout=86400) as streams:
            yield streams
        return
    timeout = httpx2.Timeout(30, read=None)  # Each call has its own.
    async with (
        httpx2.AsyncClient(headers=launch.headers, timeout=timeout, event_hooks={"response": [answered]}) as http,
        streamable_http_client(launch.url, http_client=http, max_sse_event_size=64 << 20) as streams,
    ):
        yield streams
