"""A program, and the threads that relay its streams."""

from __future__ import annotations

import os
import selectors
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor

from dsh_workspace.posix import Child

from .frames import WINDOW


class Running:
    def __init__(self, child: Child, tell: Callable[[str, object, bytes], None]) -> None:
        self.typist = ThreadPoolExecutor(1)
        """Where `feed` and `close_input` run, in order."""
        self._child = child
        self._tell = tell
        self._input: int | None = child.descriptors[0]
        self._ended = threading.Event()
        self._over, self._end_waits = os.pipe()
        self._room = threading.Condition()
        self._unread = {1: 0, 2: 0}
        self._closed = False
        for descriptor in child.descriptors:
            os.set_blocking(descriptor, False)
        self._threads = [threading.Thread(target=self._relay, args=[stream], daemon=True) for stream in self._unread]
        self._threads.append(threading.Thread(target=self._reap, daemon=True))
        for thread in self._threads:
            thread.start()

    def feed(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            if self._input is None or self._ended.is_set():
                raise BrokenPipeError("the program has ended")
            try:
                rest = rest[os.write(self._input, rest) :]
            except BlockingIOError:
                self._wait(self._input, selectors.EVENT_WRITE)

    def close_input(self) -> None:
        if self._input is not None:
            os.close(self._input)
            self._input = None

    def was_read(self, stream: int, size: int) -> None:
        with self._room:
            self._unread[stream] -= size
            self._room.notify_all()

    def close(self) -> None:
        with self._room:
            self._closed = True
            self._room.notify_all()
        for number in self._child.signals:
            self._child.send(number)
            self._ended.wait(Child.GRACE_SECONDS)
        self._child.release()
        if self._ended.is_set():
            self.typist.submit(self.close_input)
            self.typist.shutdown()
            for thread in self._threads:
                thread.join()
            os.close(self._over)

    def _reap(self) -> None:
        status = self._child.reap()
        self._ended.set()
        os.close(self._end_waits)
        self._tell("exit", status, b"")

    def _relay(self, stream: int) -> None:
        """It ends with the program, even if a stray process holds the other end."""
        descriptor, left = self._child.descriptors[stream], Child.LEFT_IN_A_PIPE
        while left > 0:
            with self._room:
                self._room.wait_for(lambda: self._closed or self._unread[stream] < WINDOW)
            ended = self._ended.is_set()
            try:
                data = os.read(descriptor, 1 << 16)
            except BlockingIOError:
                if ended:
                    break
                self._wait(descriptor, selectors.EVENT_READ)
                continue
            except OSError:  # How a terminal ends.
                break
            if not data:
                break
            left -= ended * len(data)
            if not self._closed:
                self.was_read(stream, -len(data))
                self._tell("output", stream, data)
        self._tell("output", stream, b"")
        self._ended.wait()  # Closing a terminal any sooner would hang up on the program.
        os.close(descriptor)

    def _wait(self, descriptor: int, event: int) -> None:
        with selectors.DefaultSelector() as selector:
            selector.register(descriptor, event)
            selector.register(self._over, selectors.EVENT_READ)
            selector.select()
