"""The results file. It is appended to as tasks end, and squared with the tasks when a batch starts again."""

import logging
import os
import re
import secrets
import shutil
import tempfile
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import IO

from dsh_agent import AgentError
from dsh_agent.tasks import Tally, TaskResult
from filelock import FileLock, Timeout
from pydantic import TypeAdapter, ValidationError

from .plan import Entry, Plan

logger = logging.getLogger("dsh.batch")


@dataclass
class _Versioned:
    version: int


FORMAT_VERSION = 1
"""Of a line, and of how a task's key is made. Each line states it, so that any of them may be taken out."""

_RESULT = TypeAdapter(TaskResult)
_VERSION = TypeAdapter(_Versioned)
_SESSION = re.compile(r"([0-9a-f]{10})-(.+)")
_START = b'{"id":'
_BOM = b"\xef\xbb\xbf"


def new_batch() -> str:
    """The first part of the ids of a batch's sessions. The rest is each task's key."""
    return secrets.token_hex(5)


def _encode(result: TaskResult) -> bytes:
    line = _RESULT.dump_json(result, exclude={name for name in ("error", "meta") if getattr(result, name) is None})
    if not line.isascii():  # Some readers end a line at these too.
        for mark in "\x85\u2028\u2029":
            line = line.replace(mark.encode(), b"\\u%04x" % ord(mark))
    return b'%b,"version":%d}\n' % (line[:-1], FORMAT_VERSION)


class Results:
    """Use `open_results`."""

    def __init__(self, name: str, exit: ExitStack) -> None:
        self.batch = ""
        self._name, self._exit = name, exit
        self._path = Path(name).resolve()
        # Until a result shows the batch's id, only this file knows which sessions a crash has left unfinished.
        self._marker = self._beside("batch")

    def _beside(self, kind: str) -> Path:
        return self._path.with_name(f".{self._path.name}.{kind}")

    def begin(self, plan: Plan, tally: Tally, again: Callable[[TaskResult], bool]) -> None:
        """Keep each result that still answers a task, unless it is to be run `again`, and open the file for more."""
        if self._path.exists() and not self._path.is_file():
            raise self._invalid("is not a regular file, so a batch could not go on from it")
        self._lock()
        if self._path.exists():
            self.batch = self._marker.read_text() if self._marker.exists() else ""
            with tempfile.TemporaryFile(dir=self._path.parent) as stale, self._beside("new").open("wb") as kept:
                shutil.copymode(self._path, kept.name)
                self._square(plan, tally, again, kept, stale)
        else:
            self._remember(new_batch())
        self._file = self._path.open("ab")
        self._exit.callback(self._end, tally)

    def add(self, result: TaskResult) -> None:
        try:
            self._file.write(_encode(result))
            self._file.flush()
        except OSError as error:
            raise _unwritable(self._name, error) from None
        if not self._in_place():
            problem = f"{self._name} was replaced, moved or deleted while the batch ran."
            raise AgentError(f"{problem} The session logs have the results that it lacks.", "RESULTS_FAILED")

    def _in_place(self) -> bool:
        """An editor or git saves a new file under the old name, and what is written to the old one is then lost."""
        try:
            return os.path.samestat(os.fstat(self._file.fileno()), self._path.stat())
        except FileNotFoundError:
            return False

    def _lock(self) -> None:
        if not self._path.parent.is_dir():
            raise self._invalid("is in a folder that does not exist")
        lock = FileLock(self._beside("lock"), blocking=False)
        try:
            self._exit.enter_context(lock)
        except Timeout:
            advice = "Wait for it to end, or stop it."
            raise AgentError(f"Another batch is writing {self._name}. {advice}", "BATCH_BUSY") from None
        for leftover in (self._beside("lock"), self._beside("new")):
            self._exit.callback(_remove, leftover)

    def _square(
        self, plan: Plan, tally: Tally, again: Callable[[TaskResult], bool], kept: IO[bytes], stale: IO[bytes]
    ) -> None:
        matched = outdated = answers = 0
        for line, result, batch, key in self._read():
            self.batch = self.batch or batch
            entry = plan.find(key)
            if entry is None or entry.state != "new":
                outdated += 1
                answers += result.error is None
                stale.write(line)
                continue
            matched += 1
            if again(result):
                plan.mark(entry, "again")
                continue
            plan.mark(entry, "done")
            current = of_task(result, entry)
            kept.write(line if current == result else _encode(current))
            tally.add(current)
            tally.earlier += 1
        if answers and not matched:
            raise self._invalid("has the results of other tasks, or of another model or other settings")
        self._remember(self.batch or new_batch())
        if outdated:
            old = f"{self._name}.old"
            stale.seek(0)
            with open(old, "ab") as file:
                shutil.copymode(self._path, old)
                shutil.copyfileobj(stale, file)
                _sync(file)
            logger.warning("Results whose tasks have changed or gone were moved to %s: %s.", old, f"{outdated:,}")
        _sync(kept)
        kept.close()
        os.replace(self._beside("new"), self._path)

    def _read(self) -> Iterator[tuple[bytes, TaskResult, str, str]]:
        ours = self._marker.exists()
        with self._path.open("rb") as file:
            for number, raw in enumerate(file, 1):
                line = raw.removeprefix(_BOM).strip(b" \t\r\n\0")
                try:
                    if (version := _VERSION.validate_json(line).version) > FORMAT_VERSION:
                        raise self._invalid(f"is from a newer dsh: line {number} is in format {version}")
                    result = _RESULT.validate_json(line)
                except ValidationError:
                    torn = not raw.endswith(b"\n") and _START.startswith(line[: len(_START)])
                    if not line or (torn and ours):
                        continue  # The task's log has its result.
                    raise self._invalid(f"has something other than a result on line {number}") from None
                if (session := _SESSION.fullmatch(result.session_id)) is None:
                    raise self._invalid(f"has a session id on line {number} that is not from a batch")
                ours = True
                yield line + b"\n", result, session[1], session[2]

    def _remember(self, batch: str) -> None:
        self.batch = batch
        with self._marker.open("wb") as file:
            file.write(batch.encode())
            _sync(file)

    def _end(self, tally: Tally) -> None:
        with suppress(OSError), self._file:  # `add` has reported it.
            _sync(self._file)
            if (tally.completed or tally.failed) and self._in_place():
                self._marker.unlink()

    def _invalid(self, problem: str) -> AgentError:
        advice = "It was left as it is; name another file for the results."
        return AgentError(f"{self._name} {problem}. {advice}", "INVALID_RESULTS")


@contextmanager
def open_results(
    path: str | os.PathLike[str], plan: Plan, tally: Tally, again: Callable[[TaskResult], bool]
) -> Iterator[Results]:
    with ExitStack() as exit:
        results = Results(os.fspath(path), exit)
        try:
            results.begin(plan, tally, again)
        except OSError as error:
            raise _unwritable(os.fspath(path), error) from None
        yield results


def of_task(result: TaskResult, entry: Entry) -> TaskResult:
    return replace(result, id=entry.id, meta=entry.task.meta)


def _unwritable(name: str, error: OSError) -> AgentError:
    return AgentError(f"Cannot write {name}: {error.strerror}. Fix that, and run the batch again.", "RESULTS_FAILED")


def _sync(file: IO[bytes]) -> None:
    file.flush()
    os.fsync(file.fileno())


def _remove(path: Path) -> None:
    with suppress(OSError):
        path.unlink()
