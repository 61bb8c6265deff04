"""This machine's processes."""

import asyncio
import os
import signal
import subprocess
import threading
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

import anyio

from ..environment import without_secrets
from ..subprocess import SYSTEM_PATH, Process, Subprocess, TerminalSize
from .pipes import Input, Output

GRACE_SECONDS = 3

_MARK = "PROCESS_FAMILY"

# Its input closes when dsh says so or dies. Where there is /proc, the mark finds those that left the group.
_WATCHDOG = """
read -r group; read -r _
[ "$group" ] && kill -s KILL -- "-$group"
for _ in 1 2 3 4 5 6 7 8 9 10; do
  marked=$(grep -lsF "$1" /proc/[0-9]*/environ)
  [ "$marked" ] || break
  for path in $marked; do path=${path%/*}; kill -s KILL "${path##*/}"; done
done
"""


class LocalSubprocess(Subprocess):
    async def spawn(
        self, argv: Sequence[str], *, cwd: str, env: Mapping[str, str] | None = None, pty: TerminalSize | None = None
    ) -> Process:
        inherited = without_secrets(self.ctx, os.environ)
        return _LocalProcess(argv, cwd, {**inherited, "PWD": cwd, **(env or {})}, pty)


class _LocalProcess(Process):
    stdout: Output
    stderr: Output

    def __init__(self, argv: Sequence[str], cwd: str, env: dict[str, str], pty: TerminalSize | None) -> None:
        mark = os.urandom(12).hex()
        with ExitStack() as theirs, ExitStack() as on_failure:

            def pipe(*, to_child: bool) -> tuple[int, int]:
                return share(*(os.pipe()[::-1] if to_child else os.pipe()))

            def share(ours: int, other: int) -> tuple[int, int]:
                on_failure.callback(os.close, ours)
                theirs.callback(os.close, other)
                return ours, other

            if pty is None:
                ends = [pipe(to_child=True), pipe(to_child=False), pipe(to_child=False)]
            else:
                master, terminal = share(*_open_terminal(pty))
                ends = [(master, terminal), share(os.dup(master), os.dup(terminal))]
                ends.append((pipe(to_child=False)[0], terminal))
            # First, so that there is no moment at which dsh could die and leave the program unwatched.
            self._watchdog = on_failure.enter_context(
                subprocess.Popen(  # noqa: S603
                    ["/bin/sh", "-c", _WATCHDOG, "dsh-watchdog", mark],
                    bufsize=0,
                    stdin=subprocess.PIPE,
                    stdout=subprocess.DEVNULL,
                    stderr=subprocess.DEVNULL,
                    cwd="/",
                    env={"PATH": SYSTEM_PATH},
                    start_new_session=True,
                )
            )
            self._child = subprocess.Popen(  # noqa: S603
                ["/bin/sh", "-c", 'exec "$@"', "sh", *argv],
                stdin=ends[0][1],
                stdout=ends[1][1],
                stderr=ends[2][1],
                cwd=cwd,
                env={**env, _MARK: f"{os.environ.get(_MARK, '')} {mark}".strip()},
                start_new_session=pty is None,
                preexec_fn=None if pty is None else lambda: os.login_tty(0),
            )
            assert self._watchdog.stdin is not None  # noqa: S101
            self._lifeline = self._watchdog.stdin
            self._lifeline.write(b"%d\n" % self._child.pid)
            on_failure.pop_all()
        self.stdin, self.stdout, self.stderr = Input(ends[0][0]), Output(ends[1][0]), Output(ends[2][0])
        self._ended = anyio.Event()
        self._polite = signal.SIGTERM if pty is None else signal.SIGHUP  # An interactive shell ignores SIGTERM.
        # asyncio's own wait would also wait for the pipes, which a stray process can hold open.
        threading.Thread(target=self._reap, args=[asyncio.get_running_loop()], daemon=True).start()

    def _reap(self, loop: asyncio.AbstractEventLoop) -> None:
        self._child.wait()
        self._lifeline.close()
        self._watchdog.wait()
        with suppress(RuntimeError):  # The loop has closed.
            loop.call_soon_threadsafe(lambda: loop.create_task(self._end()))

    async def _end(self) -> None:
        """A task and not a callback, in which anyio would not know its backend."""
        self.stdout.finish()
        self.stderr.finish()
        self._ended.set()

    async def wait(self) -> int:
        await self._ended.wait()
        return self._child.returncode

    async def aclose(self) -> None:
        try:
            for number in (self._polite, signal.SIGKILL):
                if self._child.returncode is None:
                    with suppress(ProcessLookupError, PermissionError):
                        os.killpg(self._child.pid, number)
                with anyio.move_on_after(GRACE_SECONDS, shield=True):
                    await self._ended.wait()
        finally:
            self._lifeline.close()
            for stream in (self.stdin, self.stdout, self.stderr):
                await stream.aclose()


def _open_terminal(size: TerminalSize) -> tuple[int, int]:
    import termios

    master, terminal = os.openpty()
    termios.tcsetwinsize(terminal, (size.rows, size.columns))
    return master, terminal
