"""This machine's processes."""

import asyncio
import os
import threading
from collections.abc import Mapping, Sequence
from contextlib import suppress

import anyio

from ..environment import without_secrets
from ..posix import Child
from ..subprocess import Process, Subprocess, TerminalSize
from .pipes import Input, Output


class LocalSubprocess(Subprocess):
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str] | None = None, pty: TerminalSize | None = None
    ) -> Process:
        inherited = without_secrets(self.ctx, os.environ)
        return _LocalProcess(Child(argv, cwd, {**inherited, "PWD": cwd, **(env or {})}, pty))


class _LocalProcess(Process):
    stdout: Output
    stderr: Output

    def __init__(self, child: Child) -> None:
        to_child, output, errors = child.descriptors
        self.stdin, self.stdout, self.stderr = Input(to_child), Output(output), Output(errors)
        self._child = child
        self._status = 0
        self._ended = anyio.Event()
        # asyncio's own wait would also wait for the pipes, which a stray process can hold open.
        threading.Thread(target=self._reap, args=[asyncio.get_running_loop()], daemon=True).start()

    def _reap(self, loop: asyncio.AbstractEventLoop) -> None:
        self._status = self._child.reap()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(lambda: loop.create_task(self._end()))

    async def _end(self) -> None:
        """A task and not a callback, in which anyio would not know its backend."""
        self.stdout.finish()
        self.stderr.finish()
        self._ended.set()

    async def wait(self) -> int:
        await self._ended.wait()
        return self._status

    async def aclose(self) -> None:
        try:
            for number in self._child.signals:
                self._child.send(number)
                with anyio.move_on_after(Child.GRACE_SECONDS, shield=True):
                    await self._ended.wait()
        finally:
            self._child.release()
            for stream in (self.stdin, self.stdout, self.stderr):
                await stream.aclose()
