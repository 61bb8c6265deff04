"""Against the SDK's own server, which speaks the newest protocol."""

import socket
from contextlib import asynccontextmanager, contextmanager

import anyio
import pytest
import uvicorn
from mcp.server.mcpserver import Context, MCPServer

TOKEN = "open-sesame-4711"


class Host(uvicorn.Server):
    @contextmanager
    def capture_signals(self):
        yield


@asynccontextmanager
async def serving(port=0, *, sse=False):
    server = MCPServer("test", log_level="ERROR")

    @server.tool()
    def add(a: int, b: int) -> int:
        """Add two numbers."""
        return a + b

    @server.tool()
    async def grow(ctx: Context) -> None:
        server.add_tool(lambda: "new", name="new")
        await ctx.notify_tools_changed()

    app = server.sse_app() if sse else server.streamable_http_app()

    async def guarded(scope, receive, send):
        if scope["type"] == "http" and (b"authorization", f"Bearer {TOKEN}".encode()) not in scope["headers"]:
            await send({"type": "http.response.start", "status": 401})
            await send({"type": "http.response.body"})
        else:
            await app(scope, receive, send)

    host = Host(uvicorn.Config(guarded, log_config=None, ws="none", timeout_graceful_shutdown=0))
    with socket.create_server(("127.0.0.1", port)) as listener:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(host.serve, [listener])
            try:
                yield listener.getsockname()[1]
            finally:
                host.should_exit = True


def defined(port, path="mcp", token=TOKEN, **more):
    return {"url": f"http://127.0.0.1:{port}/{path}", "headers": {"Authorization": f"Bearer {token}"}, **more}


@pytest.mark.parametrize("kind", ["streamable-http", "sse"])
async def test_a_tool_is_described_and_called(start, kind):
    sse = kind == "sse"
    async with serving(sse=sse) as port, start(s=defined(port, "sse" if sse else "mcp", type=kind)) as rig:
        result = await rig.use(await rig.agent(), "s__add", a=2, b=3)

    schema = next(tool for tool in rig.model.requests[0].tools if tool.name == "mcp__s__add")
    assert (result.text, schema.description, schema.parameters["required"]) == ("5", "Add two numbers.", ["a", "b"])


async def test_a_change_of_the_list_is_followed(start):
    async with serving() as port, start(s=defined(port)) as rig:
        agent = await rig.agent()
        await rig.use(agent, "s__grow")
        with anyio.fail_after(30):
            while "mcp__s__new" not in await rig.offered(agent):
                await anyio.sleep(0.05)
        assert (await rig.use(agent, "s__new")).text == "new"


async def test_a_server_that_comes_back_is_used_again(start):
    async with start() as rig:
        agent = await rig.agent()
        async with serving() as port:
            rig.ctx.mcp.attach(agent, {"s": defined(port)})
            assert (await rig.use(agent, "s__add", a=1, b=1)).text == "2"
        async with serving(port):
            with anyio.fail_after(60):  # The first call may still meet the old connection.
                while (result := await rig.use(agent, "s__add", a=2, b=2)).is_error:
                    await anyio.sleep(0.05)

    assert result.text == "4"


async def test_a_refused_key_is_named_but_not_shown(start, caplog):
    async with serving() as port, start(s=defined(port, "mcp?key=query-secret", "wrong-secret")) as rig:
        assert await rig.offered(await rig.agent()) == []

    assert "It answered HTTP 401. Check its `headers`." in caplog.text
    assert "-secret" not in caplog.text
