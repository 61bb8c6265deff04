"""The protocol's methods. Those that are not here are answered as unknown."""

import os
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from importlib.metadata import version
from typing import Any

import anyio
from acp import PROTOCOL_VERSION, Client, RequestError, schema
from cordis import Context, CordisError
from dsh_agent import AgentError, Agents, Sessions
from dsh_base import set_sandbox
from dsh_llm import LlmError

from .asking import Asker
from .content import mcp_definitions, read_prompt
from .thread import Thread

_PAGE = 100
_INVALID, _INTERNAL, _NEEDS_KEY = -32602, -32603, -32000
_ERROR_CODES = {
    **dict.fromkeys(("NO_MODEL", "MISSING_CREDENTIAL", "INVALID_CREDENTIAL", "AUTH"), _NEEDS_KEY),
    **dict.fromkeys(("EMPTY_PROMPT", "NO_ADAPTER", "UNKNOWN_MODEL", "UNSUPPORTED"), _INVALID),
    "SESSION_NOT_FOUND": -32002,
}


@contextmanager
def _explained() -> Iterator[None]:
    """An editor shows the message, and often nothing else."""
    try:
        yield
    except (LlmError, AgentError, CordisError) as error:
        number = _ERROR_CODES.get(error.code, _INVALID if error.code.startswith("INVALID_") else _INTERNAL)
        raise RequestError(number, str(error), {"code": error.code}) from None


class Server:
    def __init__(self, ctx: Context, model: str | None, sandbox: str | None) -> None:
        self._ctx, self._model, self._sandbox = ctx, model, sandbox
        self._threads: dict[str, Thread] = {}
        self._has_forms = False

    def on_connect(self, client: Client) -> None:
        self._client = client

    async def initialize(
        self, client_capabilities: schema.ClientCapabilities | None = None, **_: Any
    ) -> schema.InitializeResponse:
        elicitation = client_capabilities.elicitation if client_capabilities else None
        self._has_forms = elicitation is not None and elicitation.form is not None
        has_mcp = self._ctx.get("mcp") is not None
        capabilities = schema.AgentCapabilities(
            load_session=True,
            prompt_capabilities=schema.PromptCapabilities(image=True, embedded_context=True),
            mcp_capabilities=schema.McpCapabilities(http=has_mcp, sse=has_mcp),
            session_capabilities=schema.SessionCapabilities(
                list=schema.SessionListCapabilities(),
                resume=schema.SessionResumeCapabilities(),
                close=schema.SessionCloseCapabilities(),
            ),
        )
        about = schema.Implementation(name="dsh", title="dsh", version=version("dsh-acp"))
        return schema.InitializeResponse(
            protocol_version=PROTOCOL_VERSION, agent_capabilities=capabilities, agent_info=about
        )

    async def new_session(self, **request: Any) -> schema.NewSessionResponse:
        thread = await self._open(**request)
        return schema.NewSessionResponse(session_id=thread.id, **await thread.opened())

    async def load_session(self, **request: Any) -> schema.LoadSessionResponse:
        thread = await self._open(**request)
        await thread.show_history()
        return schema.LoadSessionResponse(**await thread.opened())

    async def resume_session(self, **request: Any) -> schema.ResumeSessionResponse:
        return schema.ResumeSessionResponse(**await (await self._open(**request)).opened())

    async def close_session(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.pop(session_id, None):
            thread.cancel()
            await thread.outbox.sent()
            await thread.agent.aclose()

    async def list_sessions(
        self, cwd: str | None = None, cursor: str | None = None, **_: Any
    ) -> schema.ListSessionsResponse:
        if cursor and not (cursor.isdecimal() and len(cursor) < 10):
            raise RequestError(_INVALID, "The cursor is not one that dsh gave.")
        folder, start = cwd and str(await anyio.Path(cwd).resolve()), int(cursor or 0)
        with _explained():
            stored = await self._ctx[Sessions].list()
        found = [info for info in stored if info.workspace and folder in (None, info.workspace)]
        page = [
            schema.SessionInfo(
                session_id=info.id,
                cwd=cwd or info.workspace or "",
                title=info.title,
                updated_at=datetime.fromtimestamp(info.updated_at / 1000, UTC).isoformat(),
            )
            for info in found[start : start + _PAGE]
        ]
        more = len(found) > start + _PAGE
        return schema.ListSessionsResponse(sessions=page, next_cursor=str(start + _PAGE) if more else None)

    async def prompt(self, session_id: str, prompt: Sequence[Any], **_: Any) -> schema.PromptResponse:
        with _explained():
            return schema.PromptResponse(stop_reason=await self._thread(session_id).prompt(read_prompt(prompt)))

    async def cancel(self, session_id: str, **_: Any) -> None:
        if thread := self._threads.get(session_id):
            thread.cancel()

    async def set_session_mode(self, session_id: str, mode_id: str, **_: Any) -> None:
        await self.set_config_option("sandbox", session_id, mode_id)

    async def set_config_option(
        self, config_id: str, session_id: str, value: str | bool, **_: Any
    ) -> schema.SetSessionConfigOptionResponse:
        thread = self._thread(session_id)
        with _explained():
            await thread.settings.choose(config_id, str(value))
            await thread.show_settings()
            return schema.SetSessionConfigOptionResponse(config_options=[*await thread.settings.options()])

    def _thread(self, session_id: str) -> Thread:
        if session_id not in self._threads:
            raise RequestError(_ERROR_CODES["SESSION_NOT_FOUND"], f"The session {session_id!r} is not open.")
        return self._threads[session_id]

    async def _open(
        self,
        cwd: str,
        session_id: str | None = None,
        mcp_servers: Sequence[Any] | None = None,
        config_options: Sequence[Any] | None = None,
        **more: Any,
    ) -> Thread:
        if not os.path.isabs(cwd):
            raise RequestError(_INVALID, f"The folder {cwd!r} is not an absolute path.")
        for name in filter(more.get, ("additional_directories", "system_prompt")):
            raise RequestError(_INVALID, f"dsh does not take `{name}`.")
        with _explained():
            await self.close_session(session_id or "")
            agent = await self._ctx[Agents].create(
                None if session_id else self._model, workspace=cwd, session=session_id
            )
            try:
                thread = Thread(agent, self._client)
                Asker(thread, self._client, has_forms=self._has_forms)
                await set_sandbox(agent, self._sandbox, keep_narrower=True)
                for option in config_options or ():
                    await thread.settings.choose(option.config_id, str(option.value))
                if mcp_servers and (mcp := self._ctx.get("mcp")):
                    mcp.attach(agent, mcp_definitions(mcp_servers))
                elif mcp_servers:
                    thread.warn("The editor's MCP servers are not used: that needs the package dsh-mcp.")
            except BaseException:
                await agent.aclose()
                raise
        self._threads[thread.id] = thread
        return thread
