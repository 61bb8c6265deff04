"""A batch's tasks, all checked before any runs. They wait in a temporary file, so their number costs no memory."""

import hashlib
import json
import os
import sqlite3
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import islice
from typing import Any

import anyio
from cordis import Context
from dsh_agent import AgentError, DefaultModel
from dsh_agent.tasks import Task, TaskRunner
from dsh_llm import Llm, LlmError

from .reading import STDIN, Tasks, from_file, from_values, invalid

MAX_PROBLEMS = 20
_LINES_AT_ONCE = 50

_SCHEMA = """
PRAGMA journal_mode = OFF;
CREATE TABLE tasks (
    line INTEGER PRIMARY KEY, id TEXT UNIQUE, digest TEXT, copy INTEGER, task TEXT, state TEXT DEFAULT 'new',
    UNIQUE (digest, copy)
);
BEGIN;
"""


@dataclass(frozen=True, slots=True)
class Entry:
    line: int
    key: str
    """It stays the same when the task moves in its file, and changes with anything that the model would see."""
    id: str | int
    task: Task
    """With its model and workspace resolved."""
    state: str
    """ "new", "done", or "again" for one whose failure is being retried."""


class Plan:
    def __init__(self, ctx: Context, runner: TaskRunner, model: str | None, settings: Mapping[str, Any]) -> None:
        self.total = 0
        self._numbered = False
        self._ctx, self._runner, self._model, self._settings = ctx, runner, model, settings
        self._models: dict[str | None, str] = {}
        self._db = sqlite3.connect("", isolation_level=None)  # Nameless: private, and gone however the process ends.
        self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()

    async def load(self, tasks: Tasks) -> None:
        if isinstance(tasks, str | os.PathLike):
            name = os.fspath(tasks)
            read, where, folder = from_file(name), f"{name}:", _folder_of(name)
        elif isinstance(tasks, Mapping):
            raise invalid("Give a list of tasks, or the path of a file, and not one task.")
        else:
            read, where, folder, name = from_values(tasks), "Task ", os.getcwd(), "The list"
        if self._model is not None:
            await self._resolve(None)  # Its mistake is not any line's.
        problems: list[str] = []
        place = 0
        while len(problems) <= MAX_PROBLEMS and (
            some := await _take(read, blocks=isinstance(tasks, str | os.PathLike))
        ):
            for line, task in some:
                place += 1
                if problem := task if isinstance(task, str) else await self._add(line, place, task, folder):
                    problems.append(f"{where}{line}: {problem}")
                if len(problems) > MAX_PROBLEMS:
                    problems[-1] = f"There are more mistakes, from {where}{line} on."
                    break
        if problems:
            raise invalid("\n".join([*problems, "No task was started."]))
        if not self.total:
            raise invalid(f'{name} has no tasks. A task is a line such as {{"prompt": "Hello"}}.')

    async def _add(self, line: int, place: int, task: Task, folder: str) -> str | None:
        try:
            model = await self._resolve(task.model)
            path = task.workspace
            workspace = path and await self._runner.locate(path if path[0] == "~" else os.path.join(folder, path))
        except (AgentError, LlmError) as error:
            if task.model is None and None not in self._models:
                raise
            return str(error)
        system, task_id = task.system or self._settings.get("system"), place if task.id is None else task.id
        self._numbered |= task.id is None
        named = None if task.id is None else str(task.id)
        seen = [named, task.prompt, model, task.workspace, sorted({**self._settings, "system": system}.items())]
        digest = hashlib.sha256(json.dumps(seen).encode()).hexdigest()[:20]
        stored = json.dumps([task.prompt, task_id, model, workspace, system, task.meta])
        try:
            self._db.execute(
                "INSERT INTO tasks (line, id, digest, copy, task)"
                " VALUES (?, ?, ?, (SELECT coalesce(max(copy), 0) + 1 FROM tasks WHERE digest = ?), ?)",
                (line, str(task_id), digest, digest, stored),
            )
        except sqlite3.IntegrityError:
            (other,) = self._db.execute("SELECT line FROM tasks WHERE id = ?", (str(task_id),)).fetchone()
            why = " A task without an id is numbered by its place." if self._numbered and str(task_id).isdigit() else ""
            return f"The id {task_id!r} is also that of line {other}.{why}"
        self.total += 1
        return None

    async def _resolve(self, model: str | None) -> str:
        if model not in self._models:
            chosen = model or self._model or self._ctx[DefaultModel].choose()
            self._models[model] = "/".join(await self._ctx[Llm].route(chosen))
        return self._models[model]

    def find(self, key: str) -> Entry | None:
        digest, _, copy = key.partition("-")
        return next(self._select("digest = ? AND copy = ?", digest, copy or 1), None)

    def mark(self, entry: Entry, state: str) -> None:
        self._db.execute("UPDATE tasks SET state = ? WHERE line = ?", (state, entry.line))

    def left(self) -> Iterator[Entry]:
        return self._select("state != 'done' ORDER BY line")

    def _select(self, which: str, *values: object) -> Iterator[Entry]:
        rows = self._db.execute(f"SELECT line, digest, copy, task, state FROM tasks WHERE {which}", values)  # noqa: S608
        for line, digest, copy, stored, state in rows:
            fields = json.loads(stored)
            yield Entry(line, digest if copy == 1 else f"{digest}-{copy}", fields[1], Task(*fields), state)


async def _take(read: Iterator[tuple[int, Task | str]], *, blocks: bool) -> list[tuple[int, Task | str]]:
    """A file is read in a thread, or Ctrl-C could not end the wait for a pipe or a terminal."""
    some = islice(read, _LINES_AT_ONCE)
    if blocks:
        return await anyio.to_thread.run_sync(lambda: list(some), abandon_on_cancel=True)
    await anyio.lowlevel.checkpoint()
    return list(some)


def _folder_of(path: str) -> str:
    """Where relative workspaces start. Tasks that come through a pipe have no folder of their own."""
    return os.path.dirname(os.path.abspath(path)) if os.path.isfile(path) and path != STDIN else os.getcwd()
