"""A program that cannot outlive the process that started it."""

from __future__ import annotations

import os
import signal
import struct
import subprocess
from collections.abc import Mapping, Sequence
from contextlib import ExitStack, suppress

SYSTEM_PATH = "/usr/bin:/bin:/usr/local/bin:/run/current-system/sw/bin"
"""Where dsh's own helpers are looked for, since the user's PATH may lead into a workspace."""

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


class Child:
    """A program in a session of its own: on pipes, or on a terminal of `pty` columns and rows."""

    GRACE_SECONDS = 3
    """How long to wait after each of `signals`."""
    LEFT_IN_A_PIPE = 2 << 20
    """The most to read once it has ended, since a stray process may go on writing."""

    def __init__(self, argv: Sequence[str], cwd: str, env: Mapping[str, str], pty: tuple[int, int] | None) -> None:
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
                master, terminal = share(*_open_terminal(*pty))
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
                start_new_session=True,
                preexec_fn=None if pty is None else _take_terminal,
            )
            assert self._watchdog.stdin is not None  # noqa: S101
            self._lifeline = self._watchdog.stdin
            self._lifeline.write(b"%d\n" % self._child.pid)
            on_failure.pop_all()
        self.descriptors = [ours for ours, _ in ends]
        """Its input, output and errors. The caller closes them."""
        # An interactive shell ignores SIGTERM.
        self.signals = (signal.SIGTERM if pty is None else signal.SIGHUP, signal.SIGKILL)
        """What ends it, politely at first."""

    def reap(self) -> int:
        """Block until it has ended, and all that it started. Returns its status."""
        status = self._child.wait()
        self.release()
        self._watchdog.wait()
        return status

    def send(self, number: int) -> None:
        """Signal its process group, unless it has ended."""
        if self._child.returncode is None:
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._child.pid, number)

    def release(self) -> None:
        """Have the watchdog kill whatever is left."""
        self._lifeline.close()


def _open_terminal(columns: int, rows: int) -> tuple[int, int]:
    import fcntl
    import termios

    master, terminal = os.openpty()
    fcntl.ioctl(terminal, termios.TIOCSWINSZ, struct.pack("4H", rows, columns, 0, 0))
    return master, terminal


def _take_terminal() -> None:
    import fcntl
    import termios

    fcntl.ioctl(0, termios.TIOCSCTTY, 0)
