"""The host's processes."""

import math
from collections.abc import Mapping, Sequence
from contextlib import suppress
from typing import Any

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from cordis import Context
from dsh_workspace import Process, Subprocess, TerminalSize, without_secrets

from .far.frames import WINDOW
from .link import Host, Link


class SshSubprocess(Subprocess):
    def __init__(self, ctx: Context, host: Host) -> None:
        super().__init__(ctx)
        self._host = host

    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str] | None = None, pty: TerminalSize | None = None
    ) -> Process:
        link = await self._host.link()
        inherited = without_secrets(self.ctx, link.environment)
        process = _FarProcess(link, number := next(link.numbers))
        try:
            await link.call("spawn", list(argv), cwd, {**inherited, "PWD": cwd, **(env or {})}, pty, number=number)
        except BaseException:
            await process.aclose()
            raise
        return process


class _FarProcess(Process):
    stdout: "_Output"
    stderr: "_Output"

    def __init__(self, link: Link, number: int) -> None:
        self.stdin, self.stdout, self.stderr = _Input(link, number), _Output(link, number, 1), _Output(link, number, 2)
        self._link = link
        self._number = number
        self._status: int | None = None
        self._ended = anyio.Event()
        link.followers[number] = self._hear

    def _hear(self, news: str, value: Any, data: bytes) -> None:
        if news == "output":
            (self.stdout if value == 1 else self.stderr).arrive(data)
            return
        if news == "exit":
            self._status = value
        else:
            self.stdout.cut()
            self.stderr.cut()
        self._ended.set()

    async def wait(self) -> int:
        await self._ended.wait()
        if self._status is None:
            raise ConnectionError(self._link.lost or "the program could not be ended")
        return self._status

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._number in self._link.followers:
                if self._ended.is_set():
                    self._link.tell("close", self._number)
                else:
                    with suppress(OSError):
                        await self._link.call("close", self._number)
                        with anyio.move_on_after(10):  # Another task may be the one that is ending it.
                            await self._ended.wait()
                self._link.followers.pop(self._number, None)
                self._ended.set()
            for stream in (self.stdin, self.stdout, self.stderr):
                await stream.aclose()


class _Input(ByteSendStream):
    def __init__(self, link: Link, number: int) -> None:
        self._link = link
        self._number = number
        self._closed = False

    async def send(self, item: bytes) -> None:
        if self._closed:
            raise anyio.ClosedResourceError
        try:
            await self._link.call("feed", self._number, data=item)
        except OSError as error:
            raise anyio.BrokenResourceError(str(error)) from error

    async def aclose(self) -> None:
        if not self._closed:
            self._closed = True
            self._link.tell("eof", self._number)


class _Output(ByteReceiveStream):
    """The host sends no more than `WINDOW` beyond what has been read."""

    def __init__(self, link: Link, number: int, stream: int) -> None:
        self._link = link
        self._name = number, stream
        self._arriving, self._arrived = anyio.create_memory_object_stream[bytes](math.inf)
        self._rest = b""
        self._unreported = 0
        self._complete = self._closed = False

    def arrive(self, data: bytes) -> None:
        if not data:
            self._complete = True
            self.cut()
        elif not self._closed:
            self._arriving.send_nowait(data)

    def cut(self) -> None:
        self._arriving.close()

    async def receive(self, max_bytes: int = 65536) -> bytes:
        try:
            data = self._rest or await self._arrived.receive()
        except anyio.EndOfStream:
            if self._closed:
                raise anyio.ClosedResourceError from None
            if not self._complete:
                raise ConnectionError(self._link.lost) from None
            raise
        data, self._rest = data[:max_bytes], data[max_bytes:]
        self._unreported += len(data)
        if self._unreported >= WINDOW // 4:
            self._link.tell("read", *self._name, self._unreported)
            self._unreported = 0
        return data

    async def aclose(self) -> None:
        self._closed = True
        self._arriving.close()
        self._arrived.close()
