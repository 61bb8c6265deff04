"""One connection to the host, shared by all calls and made again when it has dropped."""

from __future__ import annotations

import asyncio
import builtins
import json
from collections.abc import Callable
from contextlib import suppress
from importlib import import_module
from itertools import count
from typing import TYPE_CHECKING, Any, NamedTuple

import anyio
from cordis import Context
from dsh_workspace import FileChangedError

from .far.frames import LENGTHS, PULSE_SECONDS, pack

if TYPE_CHECKING:
    import asyncssh

_MAX_FRAME = 512 << 20

Follower = Callable[[str, Any, bytes], None]


def failure(name: str, number: int | None, message: str) -> Exception:
    """An error of the host's, as the local providers would raise it."""
    kind = FileChangedError if name == "FileChangedError" else getattr(builtins, name, None)
    if kind in (ValueError, OverflowError):
        return ValueError(message)
    return kind(number, message) if isinstance(kind, type) and issubclass(kind, OSError) else OSError(message)


class Link:
    def __init__(self, host: str, connection: asyncssh.SSHClientConnection, far: asyncssh.SSHClientProcess[bytes]):
        self.environment: dict[str, str] = {}
        self.followers: dict[int, Follower] = {}
        self.numbers = count(1)
        self.lost: str | None = None
        self._host = host
        self._connection = connection
        self._far = far
        self._waiting: dict[int, asyncio.Future[tuple[str, Any, bytes]]] = {}

    async def greet(self) -> None:
        self.environment = (await self._next())[2]

    def tell(self, verb: str, *arguments: object, data: bytes = b"", number: int = 0) -> None:
        if not self.lost:
            try:
                self._far.stdin.write(pack([number, verb, *arguments], data))
            except Exception:
                self.drop()

    async def call(self, verb: str, *arguments: object, data: bytes = b"", number: int = 0) -> tuple[Any, bytes]:
        number = number or next(self.numbers)
        answer = self._waiting[number] = asyncio.get_running_loop().create_future()
        try:
            self.tell(verb, *arguments, data=data, number=number)
            if self.lost:
                raise ConnectionError(self.lost)
            outcome, value, data = await answer
        finally:
            del self._waiting[number]
        if outcome == "lost":
            raise ConnectionError(self.lost)
        if outcome == "failed":
            raise failure(*value)
        return value, data

    async def listen(self) -> None:
        try:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._pulse)
                with suppress(Exception):  # Whatever ends the messages, or garbles them, ends the link.
                    while True:
                        self._deliver(*await self._next())
                tasks.cancel_scope.cancel()
        finally:
            self.drop()
            with anyio.move_on_after(2, shield=True):
                await self._connection.wait_closed()

    def drop(self) -> None:
        if not self.lost:
            self.lost = f"the connection to {self._host} was lost; the next call makes a new one"
            self._connection.close()
            for number in {*self._waiting, *self.followers}:
                self._deliver(number, "lost", None, b"")

    async def _next(self) -> tuple[int, str, Any, bytes]:
        text_size, data_size = LENGTHS.unpack(await self._far.stdout.readexactly(LENGTHS.size))
        if text_size + data_size > _MAX_FRAME:
            raise EOFError
        frame = await self._far.stdout.readexactly(text_size + data_size)
        number, news, value = json.loads(frame[:text_size])
        return number, news, value, frame[text_size:]

    def _deliver(self, number: int, news: str, value: object, data: bytes) -> None:
        if news not in ("done", "failed") and (follower := self.followers.get(number)):
            follower(news, value, data)
        if news not in ("output", "exit") and (answer := self._waiting.get(number)) and not answer.done():
            answer.set_result((news, value, data))

    async def _pulse(self) -> None:
        while True:
            await anyio.sleep(PULSE_SECONDS)
            self.tell("pulse")


class Login(NamedTuple):
    address: str
    port: int | None
    config_file: str | None


class Host:
    def __init__(self, ctx: Context, login: Login, python: str, seconds: float) -> None:
        self.address = login.address
        self._ctx = ctx
        self._login = login
        self._python = python
        self._seconds = seconds
        self._link: Link | None = None
        self._dialling = anyio.Lock(fast_acquire=True)

    async def link(self) -> Link:
        async with self._dialling:
            if self._link is None or self._link.lost:
                try:
                    await anyio.to_thread.run_sync(import_module, "asyncssh")  # It takes a third of a second.
                    with anyio.fail_after(self._seconds):
                        self._link = await self._dial()
                except (OSError, EOFError) as error:
                    why = f"no answer in {self._seconds:g} s" if isinstance(error, TimeoutError) else error
                    raise ConnectionError(f"{self.address} cannot be reached: {why}") from None
            return self._link

    async def _dial(self) -> Link:
        from . import dial

        connection = await dial.log_in(*self._login)
        try:
            link = Link(self.address, connection, await dial.start(connection, self._python))
            await link.greet()
            self._ctx.spawn(link.listen)
        except BaseException:
            connection.abort()
            raise
        return link
