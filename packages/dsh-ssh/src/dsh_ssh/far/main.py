"""Serve one connection. When this process ends, each program's watchdog ends that program."""

from __future__ import annotations

import json
import os
import select
import subprocess
import sys
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from typing import Any

from dsh_workspace.posix import Child, Files

from .frames import LENGTHS, PULSE_SECONDS, READY, pack
from .running import Running

_SILENCE_SECONDS = 6 * PULSE_SECONDS
_BATCH_BYTES = 2 << 20

_speaking = threading.Lock()


def serve() -> None:
    writers = ThreadPoolExecutor(4)
    running: dict[int, Running] = {}
    _say_raw(READY)
    _say([0, "done", {**os.environ, "PATH": _login_path()}])
    with suppress(EOFError):
        while True:
            text_size, data_size = LENGTHS.unpack(_hear(LENGTHS.size))
            number, verb, *rest = json.loads(_hear(text_size))
            data = _hear(data_size)
            if verb == "ask":
                _aside(number, partial(_ask, *rest))
            elif verb == "write":
                writers.submit(_answer, number, partial(Files.write, rest[0], data, rest[1]))
            elif verb == "spawn":  # Not in a thread, so that nothing about the program can overtake it.
                _answer(number, partial(_spawn, running, number, *rest))
            elif verb != "pulse":
                _steer(running, number, verb, rest, data)
    writers.shutdown()
    os._exit(0)


def _spawn(running: dict[int, Running], number: int, *how: Any) -> None:
    running[number] = Running(Child(*how), lambda news, value, data: _say([number, news, value], data))


def _steer(running: dict[int, Running], number: int, verb: str, rest: list[int], data: bytes) -> None:
    if (program := running.get(rest[0])) is None:
        _say([number, "done", None])
    elif verb == "feed":
        program.typist.submit(_answer, number, partial(program.feed, data))
    elif verb == "eof":
        program.typist.submit(program.close_input)
    elif verb == "read":
        program.was_read(*rest[1:])
    else:
        _aside(number, running.pop(rest[0]).close)


def _ask(*questions: list[Any]) -> tuple[list[object], bytes]:
    """The first is always answered, and the others while there is room."""
    files, data, size = Files(), bytearray(), 0
    answers: list[object] = []
    calls: dict[str, Callable[..., Any]] = {
        "resolve": files.resolve,
        "stat": files.stat,
        "entries": files.entries,
        "read": files.read,
    }
    for verb, *arguments in questions:
        try:
            value = calls[verb](*arguments)
        except (OSError, ValueError, OverflowError) as error:
            answers.append(["failed", _failure(error)])
            continue
        size += len(value) * (40 if verb == "entries" else 1)
        if verb == "read":
            data += value
            value = len(value)
        answers.append(["done", value])
        if size > _BATCH_BYTES:
            break
    files.close()
    return answers, bytes(data)


def _aside(number: int, work: Callable[[], object]) -> None:
    threading.Thread(target=_answer, args=[number, work], daemon=True).start()


def _answer(number: int, work: Callable[[], object]) -> None:
    try:
        result = work()
    except Exception as error:
        _say([number, "failed", _failure(error)])
    else:
        value, data = result if isinstance(result, tuple) and isinstance(result[-1], bytes) else (result, b"")
        _say([number, "done", value], data)


def _failure(error: Exception) -> list[object]:
    """By the name of its class, since error numbers differ between systems."""
    return [type(error).__name__, getattr(error, "errno", None), getattr(error, "strerror", None) or str(error)]


def _hear(size: int) -> bytes:
    """A cut cable closes nothing, so a long silence counts as the end."""
    heard = bytearray()
    while len(heard) < size:
        if not select.select([0], [], [], _SILENCE_SECONDS)[0] or not (part := os.read(0, size - len(heard))):
            raise EOFError
        heard += part
    return bytes(heard)


def _say(message: list[object], data: bytes = b"") -> None:
    _say_raw(pack(message, data))


def _say_raw(frame: bytes) -> None:
    with _speaking, suppress(OSError):
        sys.stdout.buffer.write(frame)
        sys.stdout.buffer.flush()


def _login_path() -> str:
    """sshd's PATH lacks what a profile adds, such as ~/.local/bin."""
    folders = os.environ.get("PATH", os.defpath).split(":")
    with suppress(OSError, subprocess.SubprocessError):
        shell = [os.environ.get("SHELL", "/bin/sh"), "-l", "-c", "echo; printenv PATH"]
        said = subprocess.run(shell, input=b"", capture_output=True, timeout=5, check=True).stdout  # noqa: S603
        folders[:0] = (f for f in os.fsdecode(said).rstrip("\n").rpartition("\n")[2].split(":") if f.startswith("/"))
    return ":".join(dict.fromkeys(folders))
