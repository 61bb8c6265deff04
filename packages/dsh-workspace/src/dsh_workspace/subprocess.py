"""`ctx.subprocess`: the seam through which programs start, here or on another machine."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import anyio
from anyio.abc import AsyncResource, ByteReceiveStream, ByteSendStream
from cordis import Service

from .posix import SYSTEM_PATH


class TerminalSize(NamedTuple):
    """The size of a terminal, in characters."""

    columns: int = 120
    rows: int = 40


class Process(AsyncResource):
    """A running program. `aclose` ends it and all that it started, even when cancelled, and may be called again.

    A reader that falls behind slows the program down; nothing piles up in memory. On a terminal all
    output comes from `stdout`, and `stderr` ends at once.
    """

    stdin: ByteSendStream
    stdout: ByteReceiveStream
    stderr: ByteReceiveStream

    @abstractmethod
    async def wait(self) -> int:
        """The exit status, or minus the signal. What the program left running is then ended, so its output ends."""


@dataclass(frozen=True, slots=True)
class Completed:
    """What `Subprocess.run` returns."""

    status: int
    stdout: bytes
    stderr: bytes


class Subprocess(Service, ABC):
    """`ctx.subprocess`. It confines nothing and asks nobody: what a model wants to run goes through `ctx.shell`."""

    key = "subprocess"

    @abstractmethod
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str] | None = None, pty: TerminalSize | None = None
    ) -> Process:
        """Start a program in a session of its own, on pipes or on a new controlling terminal.

        It gets that machine's environment `without_secrets`, and then `env`. It does not outlive
        dsh, however dsh ends. A program that is missing exits with 127. Other failures are `OSError`.
        """

    async def run(self, argv: Sequence[str], *, cwd: str = "/", env: Mapping[str, str] | None = None) -> Completed:
        """Run one of dsh's own helpers to its end. The result has `status`, and `stdout` and `stderr` as bytes.

        Unless `env` is given it is found among the system's programs, since the user's PATH may lead
        into a workspace.
        """
        stdout, stderr = bytearray(), bytearray()
        failures: list[OSError] = []

        async def collect(stream: ByteReceiveStream, into: bytearray) -> None:
            try:
                async for chunk in stream:
                    into += chunk
            except (OSError, anyio.BrokenResourceError) as error:
                failures.append(OSError(f"its output was cut off: {error}"))

        async with await self.spawn(argv, cwd=cwd, env={"PATH": SYSTEM_PATH} if env is None else env) as process:
            await process.stdin.aclose()
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(collect, process.stderr, stderr)
                await collect(process.stdout, stdout)
            if failures:
                raise failures[0]
            return Completed(await process.wait(), bytes(stdout), bytes(stderr))
