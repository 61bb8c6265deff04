"""Byte streams on the file descriptors of a child's pipes or terminal."""

import errno
import os
from contextlib import suppress

import anyio
from anyio.abc import ByteReceiveStream, ByteSendStream
from anyio.lowlevel import checkpoint

from ..posix import Child


class _End:
    def __init__(self, fd: int) -> None:
        os.set_blocking(fd, False)
        self._fd: int | None = fd

    def _descriptor(self) -> int:
        if self._fd is None:
            raise anyio.ClosedResourceError
        return self._fd

    async def aclose(self) -> None:
        if self._fd is not None:
            fd, self._fd = self._fd, None
            anyio.notify_closing(fd)
            os.close(fd)


class Output(_End, ByteReceiveStream):
    _left: int | None = None

    def finish(self) -> None:
        """End after what is already written, even if a stray process holds the other end."""
        self._left = Child.LEFT_IN_A_PIPE
        if self._fd is not None:
            anyio.notify_closing(self._fd)

    async def receive(self, max_bytes: int = 65536) -> bytes:
        await checkpoint()
        while self._left is None or self._left > 0:
            try:
                data = os.read(self._descriptor(), max_bytes)
            except BlockingIOError:
                if self._left is not None:
                    break
                with suppress(anyio.ClosedResourceError):
                    await anyio.wait_readable(self._descriptor())
                continue
            except OSError as error:
                if error.errno != errno.EIO:  # How a terminal ends.
                    raise
                break
            if not data:
                break
            if self._left is not None:
                self._left -= len(data)
            return data
        raise anyio.EndOfStream


class Input(_End, ByteSendStream):
    async def send(self, item: bytes) -> None:
        await checkpoint()
        rest = memoryview(item)
        while rest:
            try:
                rest = rest[os.write(self._descriptor(), rest) :]
            except BlockingIOError:
                await anyio.wait_writable(self._descriptor())
            except OSError as error:
                raise anyio.BrokenResourceError from error
