"""A conversation with one language server. pygls does the protocol; the process comes from `ctx.shell`."""

import asyncio
import math
import os
import threading
from contextlib import suppress
from typing import Any
from urllib.parse import quote, unquote_to_bytes, urlsplit

import anyio
import cattrs
from anyio.streams.buffered import BufferedByteReceiveStream
from dsh_agent import ToolError
from pygls.client import JsonRPCClient
from pygls.exceptions import JsonRpcException
from pygls.io_ import run_async
from pygls.protocol import JsonRPCProtocol

from ..shell import Command

_MAX_MESSAGE = 64 << 20
_ASK_AGAIN = (-32801, -32802)
_GONE = (OSError, ValueError, anyio.BrokenResourceError, anyio.ClosedResourceError)
_CAPABILITIES = {
    "window": {"workDoneProgress": True},
    "workspace": {"configuration": True, "didChangeWatchedFiles": {"dynamicRegistration": True}},
    "textDocument": {"publishDiagnostics": {"versionSupport": True}, "diagnostic": {}, "definition": {}},
}
_HEARD = ("textDocument/publishDiagnostics", "$/progress")


def uri_of(path: str) -> str:
    return f"file://{quote(os.fsencode(path))}"


def path_of(uri: str) -> str:
    return os.fsdecode(unquote_to_bytes(urlsplit(uri).path)) if uri.startswith("file:") else uri


class _Protocol(JsonRPCProtocol):
    """Messages stay plain JSON, so a server's extensions and slips cost nothing."""

    def structure_message(self, data: dict[str, Any]) -> Any:
        if "jsonrpc" in data and "error" not in data:
            data.setdefault("params" if "method" in data else "result", None)
        return super().structure_message(data)

    def handle_message(self, message: Any) -> None:
        if hasattr(message, "id") or message.method in _HEARD:
            super().handle_message(message)


def _converter() -> cattrs.Converter:
    converter = cattrs.Converter()
    converter.register_structure_hook(int | str, lambda id, _: id)
    return converter


def _garbled(error: Exception, _: object) -> None:
    """It may have been the answer that a call waits for."""
    raise ValueError("the message is not valid") from error


class Client:
    def __init__(self, command: Command, name: str) -> None:
        self.command = command
        self.name = name
        self.ended = anyio.Event()
        self.working: set[object] = set()
        """What the server says that it is busy with, such as indexing."""
        self._rpc = JsonRPCClient(_Protocol, _converter)
        self._rpc.protocol.set_writer(self)
        self._output = BufferedByteReceiveStream(command.stdout)
        self._posting, self._posted = anyio.create_memory_object_stream[bytes](math.inf)
        self._pending: set[asyncio.Future[Any]] = set()
        self._complaints = b""
        self._capabilities: dict[str, Any] = {}
        self._version = 0
        self._open = ""
        self._published: dict[str, Any] | None = None
        self._news = anyio.Event()
        feature = self._rpc.feature
        feature("textDocument/publishDiagnostics")(lambda params: self._hear_diagnostics(params))
        feature("$/progress")(lambda params: self._hear_progress(params))
        feature("workspace/configuration")(lambda params: [None] * len(params["items"]))
        for method in ("client/registerCapability", "client/unregisterCapability", "window/workDoneProgress/create"):
            feature(method)(lambda params: None)
        for method in ("window/showMessageRequest", "workspace/diagnostic/refresh", "workspace/workspaceFolders"):
            feature(method)(lambda params: None)

    async def follow(self) -> None:
        try:
            async with self.command, anyio.create_task_group() as tasks:
                tasks.start_soon(self._send_all)
                tasks.start_soon(self._keep_complaints)
                with suppress(*_GONE, anyio.IncompleteRead, anyio.DelimiterNotFound):
                    await run_async(threading.Event(), self, self._rpc.protocol, error_handler=_garbled)
                tasks.cancel_scope.deadline = anyio.current_time() + 0.5  # For its last words.
                self._posting.close()
        finally:
            self._posting.close()
            self._posted.close()
            self.ended.set()
            self._news.set()
            for answer in self._pending:
                if not answer.done():
                    answer.set_exception(self._ending())

    async def initialize(self, root: str) -> None:
        folder = {"uri": uri_of(root), "name": os.path.basename(root)}
        # No process id: a server in the sandbox or on another host would not find it, and exit.
        about = {"processId": None, "rootUri": folder["uri"], "workspaceFolders": [folder]}
        self._capabilities = (await self.ask("initialize", {**about, "capabilities": _CAPABILITIES}))["capabilities"]
        self.notify("initialized", {})
        self.notify("workspace/didChangeConfiguration", {"settings": {}})

    def open(self, path: str, language: str, text: str) -> None:
        """One file is open at a time, so that the server reads all others from disk."""
        self._version += 1
        self._open, self._published = path, None
        document = {"uri": uri_of(path), "languageId": language, "version": self._version, "text": text}
        self.notify("textDocument/didOpen", {"textDocument": document})

    def leave(self) -> None:
        self.notify("textDocument/didClose", {"textDocument": {"uri": uri_of(self._open)}})
        self._open = ""

    async def diagnostics(self) -> list[dict[str, Any]]:
        if self._capabilities.get("diagnosticProvider") not in (None, False):
            report = await self.ask("textDocument/diagnostic", {"textDocument": {"uri": uri_of(self._open)}})
            return list(report.get("items", ()))
        while not self.ended.is_set():
            self._news, last = anyio.Event(), self._published
            # They may come in rounds, and an empty list with no version may be left from when the file was closed.
            pause = None if last is None or self.working else 0.3 if last["diagnostics"] or last.get("version") else 1.5
            with anyio.move_on_after(pause) as quiet:
                await self._news.wait()
            if quiet.cancelled_caught and last is not None:
                return list(last["diagnostics"])
        raise self._ending()

    async def settle(self) -> None:
        while self.working and not self.ended.is_set():
            self._news = anyio.Event()
            await self._news.wait()

    async def ask(self, method: str, params: object) -> Any:
        while not self.ended.is_set():
            answer = self._rpc.protocol.send_request_async(method, params)
            self._pending.add(answer)
            try:
                return await answer
            except JsonRpcException as error:
                if error.code not in _ASK_AGAIN:
                    raise ToolError(f"{self.name} refused: {str(error.message)[:500]}", "LSP_FAILED") from None
            finally:
                self._pending.discard(answer)
            await anyio.sleep(0.1)
        raise self._ending()

    def notify(self, method: str, params: object) -> None:
        self._rpc.protocol.notify(method, params)

    def _ending(self) -> ToolError:
        said = self._complaints.decode("utf-8", "replace").strip()
        return ToolError(f"{self.name} has ended; the next call starts it again. {said}".strip(), "LSP_FAILED")

    def _hear_diagnostics(self, params: dict[str, Any]) -> None:
        if path_of(params["uri"]) == self._open and params.get("version") in (None, self._version):
            self._published = params
            self._news.set()

    def _hear_progress(self, params: dict[str, Any]) -> None:
        if (kind := params["value"].get("kind")) in ("begin", "end"):
            (self.working.add if kind == "begin" else self.working.discard)(params["token"])
            self._news.set()

    async def _send_all(self) -> None:
        with suppress(*_GONE):
            async for data in self._posted:
                await self.command.stdin.send(data)

    async def _keep_complaints(self) -> None:
        with suppress(*_GONE):
            async for chunk in self.command.stderr:
                self._complaints = (self._complaints + chunk)[-1000:]

    # The reader and the writer that pygls expects.

    async def readline(self) -> bytes:
        return await self._output.receive_until(b"\n", 1 << 16) + b"\n"

    async def readexactly(self, n: int) -> bytes:
        if n > _MAX_MESSAGE:
            raise ValueError("the message is too large")
        return await self._output.receive_exactly(n)

    def write(self, data: bytes) -> None:
        with suppress(*_GONE):
            self._posting.send_nowait(data)

    def close(self) -> None:
        self._posting.close()
