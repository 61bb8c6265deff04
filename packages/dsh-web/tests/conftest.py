import json
from contextlib import asynccontextmanager

import anyio
import httpx
import pytest
from dsh_base import Harness
from dsh_testkit import ScriptedAdapter
from httpx_sse import aconnect_sse


@pytest.fixture
def anyio_backend():
    return "asyncio"


class Server:
    def __init__(self, harness, site, http):
        self.harness, self.site, self.http = harness, site, http
        self.model = ScriptedAdapter()
        harness.llm.register_adapter(["test"], self.model)

    async def __call__(self, method, path, **body):
        response = await self.http.request(method, f"/api{path}", json=body or None)
        assert response.is_success, response.text
        return response.json() if response.content else None

    async def refusal(self, method, path, **body):
        response = await self.http.request(method, f"/api{path}", json=body or None)
        return response.status_code, response.json()["error"]["code"]

    async def session(self, *replies, **choices):
        """The path of a new session on the scripted model."""
        self.model.add(*replies)
        return f"/sessions/{(await self('POST', '/sessions', **{'model': 'test', **choices}))['id']}"

    async def say(self, session, text, **more):
        return await self("POST", f"{session}/messages", text=text, wait=True, **more)

    async def until(self, session, wanted):
        with anyio.fail_after(20):
            while not wanted(state := await self("GET", session)):
                await anyio.sleep(0.01)
        return state

    @asynccontextmanager
    async def stream(self, path, **headers):
        """Yields `until(wanted)`, which returns the frames up to the first that is wanted."""
        async with aconnect_sse(self.http, "GET", f"/api{path}", headers=headers) as source:
            events = source.aiter_sse()

            async def until(wanted):
                frames = []
                while not frames or not wanted(frames[-1]):
                    frames.append(json.loads((await anext(events)).data))
                return frames

            try:
                yield until
            finally:
                await events.aclose()

    def view(self, session):
        return self.stream(f"/view?session={session.rpartition('/')[2]}")


@pytest.fixture
def serve(dsh_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    @asynccontextmanager
    async def serve(*patches, **options):
        patches = [{"id": "session-title", "disabled": True}, *patches]
        async with (
            Harness(patches, profile="web") as harness,
            harness.ctx["web"].serve(harness.ctx, port=0, **options) as site,
        ):
            url, token = site.url.split("/?token=")
            headers = {"authorization": f"Bearer {token}"}
            limits = httpx.Limits(max_connections=None, max_keepalive_connections=0)
            async with httpx.AsyncClient(
                base_url=url, headers=headers, timeout=30, limits=limits, verify=False
            ) as http:
                yield Server(harness, site, http)

    return serve


@pytest.fixture
async def server(serve):
    async with serve() as server:
        yield server
