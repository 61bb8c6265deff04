"""Keep one server connected, and its list of tools current."""

import logging
import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import anyio
from cordis import ConfigError, explain
from dsh_agent import ToolError
from mcp import Client, MCPError, types
from mcp.client.subscriptions import ListenNotSupportedError
from mcp.shared.exceptions import ConnectionClosedError, RequestTimeoutError, SessionNotFoundError

from .launch import Launch
from .transport import Watch, open_client

START_SECONDS = 120
"""`npx` and `uvx` may first have to download the server."""
MAX_TOOLS = 1000
MAX_FAILURES = 10
STEADY_SECONDS = 30
_PROBE_SECONDS = 10

logger = logging.getLogger("dsh.mcp")


class _LostError(Exception):
    pass


class Connection:
    """Its tools stay listed while it reconnects, since a change to them costs the provider's cache."""

    def __init__(self, launch: Launch, *, quiet: bool = False) -> None:
        self.launch = launch
        self.tools: Sequence[types.Tool] = ()
        """Replaced whole on a change."""
        self.problem: str | None = None
        self.began = anyio.current_time()
        self.tried = anyio.Event()
        """Set once the first attempt has succeeded or failed."""
        self._quiet = quiet
        self._client: Client | None = None
        self._gone = False
        self._up_since = math.inf
        self._life = anyio.CancelScope()
        self._up, self._stale, self._wanted, self._listed = (anyio.Event() for _ in range(4))
        self._listed.set()

    @property
    def state(self) -> str:
        count = f"{len(self.tools)} tool{'s' * (len(self.tools) != 1)}"
        return count if self._client else self.problem or "It is starting."

    def stop(self) -> None:
        self._life.cancel()

    def want(self) -> None:
        """Cut short the wait for the next attempt."""
        self._wanted.set()

    async def current(self) -> None:
        """Wait until an announced change is in `tools`."""
        with anyio.move_on_after(3):
            await self._listed.wait()
        self._listed.set()

    async def run(self) -> None:
        failures = 0
        with self._life:
            while True:
                watch, self._up_since = Watch(self._lose), math.inf
                try:
                    await self._serve(watch)
                except Exception as error:
                    self.problem = self.launch.redact(_cause(error, watch, self.launch))
                failures = 1 if anyio.current_time() - self._up_since > STEADY_SECONDS else failures + 1
                if failures == 1 and not self._quiet:
                    logger.warning("The MCP server %r is not available. %s", self.launch.name, self.problem)
                self._wanted = anyio.Event()
                self.tried.set()
                if failures >= MAX_FAILURES:
                    self.tools = ()
                with anyio.move_on_after(min(0.25 * 2**failures, 30) if failures < MAX_FAILURES else None):
                    await self._wanted.wait()

    async def _serve(self, watch: Watch) -> None:
        self._gone = False
        if not self.launch.unchanged():
            raise ConfigError("A file that it runs has changed since you allowed it")
        with anyio.fail_after(START_SECONDS) as limit:
            async with open_client(self.launch, watch, self._changed) as client, anyio.create_task_group() as tasks:
                try:
                    await tasks.start(self._follow, client)
                    while not self._gone:
                        self._stale = anyio.Event()
                        self._publish(client, await _list(client))
                        limit.deadline = math.inf
                        await self._stale.wait()
                        limit.deadline = anyio.current_time() + min(_PROBE_SECONDS, self.launch.timeout)
                    raise _LostError
                finally:
                    self._lose()  # Now, since closing a server that hangs takes seconds.

    def _publish(self, client: Client, tools: Sequence[types.Tool]) -> None:
        if not self._gone:
            self._client, self.tools, self.problem = client, tools, None
            self._up_since = min(self._up_since, anyio.current_time())
            self._up.set()
            self.tried.set()
            if not self._stale.is_set():
                self._listed.set()

    async def _follow(self, client: Client, *, task_status: anyio.abc.TaskStatus[None]) -> None:
        """Since the protocol's 2026 edition, a server announces changes only to those who listen."""
        offered, listening = client.server_capabilities.tools, False
        with suppress(ListenNotSupportedError, MCPError):
            while offered and offered.list_changed:
                async with client.listen(tools_list_changed=True) as changes:
                    self._changed() if listening else task_status.started()
                    listening = True
                    async for _ in changes:
                        self._changed()
                await anyio.sleep(1)
        if not listening:
            task_status.started()

    def _changed(self) -> None:
        if self._listed.is_set():
            self._listed = anyio.Event()
        self._stale.set()

    def _lose(self) -> None:
        self._client, self._gone = None, True
        if self._up.is_set():
            self._up = anyio.Event()
        self._stale.set()
        self._listed.set()

    async def call(self, tool: str, arguments: Mapping[str, Any], patience: float) -> types.CallToolResult:
        """A call that may have reached the tool is never sent again."""
        server, seconds = f"The MCP server {self.launch.name!r}", self.launch.timeout
        try:
            try:
                return await (await self._connected(patience)).call_tool(tool, dict(arguments), seconds)
            except SessionNotFoundError:  # The server restarted, and refused the call.
                self._lose()
                return await (await self._connected(patience)).call_tool(tool, dict(arguments), seconds)
        except RequestTimeoutError:
            self._stale.set()  # If it cannot list its tools either, it is restarted.
            raise ToolError(
                f"{server} gave no answer in {seconds:g} s. The outcome is unknown.", "MCP_TIMEOUT"
            ) from None
        except ConnectionClosedError:
            self._stale.set()
            raise ToolError(f"{server} went away during the call. The outcome is unknown.", "MCP_UNAVAILABLE") from None
        except MCPError as error:
            raise ToolError(self.launch.redact(error.message), "MCP_ERROR") from None

    async def _connected(self, patience: float) -> Client:
        with anyio.move_on_after(patience):
            while self._client is None:
                self.want()
                await self._up.wait()
        if self._client is None:
            raise ToolError(f"The MCP server {self.launch.name!r} is not available. {self.state}", "MCP_UNAVAILABLE")
        return self._client


async def _list(client: Client) -> list[types.Tool]:
    tools: list[types.Tool] = []
    cursor = None
    for _ in range(MAX_TOOLS if client.server_capabilities.tools else 0):
        page = await client.list_tools(cursor=cursor)
        tools += page.tools
        if len(tools) > MAX_TOOLS:
            raise ValueError(f"it has more than the limit of {MAX_TOOLS:,} tools")
        if not (cursor := page.next_cursor):
            break
    return tools


def _cause(error: BaseException, watch: Watch, launch: Launch) -> str:
    while isinstance(error, BaseExceptionGroup):
        error = error.exceptions[0]
    if watch.status >= 400:
        return f"It answered HTTP {watch.status}.{' Check its `headers`.' * (watch.status in (401, 403))}"
    if isinstance(error, ConfigError):
        return f"{error}."
    if isinstance(error, TimeoutError):
        return "It does not answer."
    if isinstance(error, OSError) and launch.argv:
        return f"Cannot start it: {error.filename or launch.argv[0]}: {error.strerror}."
    if not isinstance(error, _LostError | ConnectionClosedError):
        return f"{explain(error).rstrip('.')}."
    last = " ".join(launch.redact(watch.stderr.decode("utf-8", "replace")).strip().splitlines()[-3:])
    return f"It ended{', saying: ' + ' '.join(last.split())[-400:] if last else '.'}"
