"""The host's files."""

from collections.abc import Callable, Iterator
from io import BytesIO
from itertools import chain, islice
from posixpath import dirname, join
from typing import Any, TypeVar

import anyio
from cordis import Context
from dsh_workspace import Disk, Entry, FileSystem, Stat

from .link import Host, failure

T = TypeVar("T")

Question = tuple[Any, ...]

_AT_ONCE = 400


class SshFileSystem(FileSystem):
    def __init__(self, ctx: Context, host: Host) -> None:
        super().__init__(ctx)
        self._host = host
        self._habits: dict[object, list[Question]] = {}

    async def resolve(self, path: str, start: str) -> str:
        return str(await self._ask_one("resolve", path, start))

    async def stat(self, path: str) -> Stat:
        return Stat(*await self._ask_one("stat", path))

    async def entries(self, path: str) -> list[Entry]:
        return list(map(Entry._make, await self._ask_one("entries", path)))

    async def read(self, path: str, offset: int, size: int) -> bytes:
        return bytes(await self._ask_one("read", path, offset, size))

    async def write(self, path: str, data: bytes, replacing: str | None) -> Stat:
        link = await self._host.link()
        with anyio.CancelScope(shield=True):  # After a cancel, nothing may still be changing files.
            written, _ = await link.call("write", path, replacing, data=data)
        return Stat(*written)

    async def in_thread(self, work: Callable[[Disk], T]) -> T:
        """The same work mostly asks what it asked the last time, so all of that is asked afresh in one round trip."""
        kind = getattr(work, "__code__", None)
        disk = _FarDisk(self, self._habits.get(kind, []))
        try:
            return await anyio.to_thread.run_sync(work, disk, abandon_on_cancel=True)
        finally:
            self._habits[kind] = list(disk.asked)
            # Work takes an OSError to mean that a path is absent, and would leave that path unprotected.
            if disk.cut_off:
                raise disk.cut_off

    async def ask(self, questions: list[Question]) -> list[Any]:
        """An answer or an exception for the first, and for as many more as fit in a reply."""
        outcomes, data = await (await self._host.link()).call("ask", *questions)
        answers: list[Any] = []
        rest = BytesIO(data)
        for (verb, *_), (outcome, value) in zip(questions, outcomes, strict=False):
            if outcome == "failed":
                value = failure(*value)
            elif verb == "read":
                value = rest.read(value)
            answers.append(value)
        return answers

    async def _ask_one(self, *question: object) -> Any:
        return _unwrap((await self.ask([question]))[0])


class _FarDisk(Disk):
    """With each question go those that are likely to follow. Their answers last only as long as the work."""

    def __init__(self, fs: SshFileSystem, habits: list[Question]) -> None:
        super().__init__(fs)
        self.asked: dict[Question, None] = {}
        self.cut_off: ConnectionError | None = None
        self._ask = fs.ask
        self._habits = habits
        self._known: dict[Question, Any] = {}
        self._listed: dict[str, list[Entry]] = {}

    def resolve(self, path: str, start: str) -> str:
        return str(self._answer("resolve", path, start))

    def stat(self, path: str) -> Stat:
        return Stat(*self._answer("stat", path))

    def entries(self, path: str) -> list[Entry]:
        found = self._listed[path] = sorted(map(Entry._make, self._answer("entries", path)))
        return list(found)

    def read(self, path: str, offset: int, size: int) -> bytes:
        return bytes(self._answer("read", path, offset, size))

    def _answer(self, *question: object) -> Any:
        if len(self.asked) < _AT_ONCE and question[0] != "read":
            self.asked[question] = None
        if question not in self._known:
            if self.cut_off:
                raise self.cut_off
            likely = (q for q in chain(self._habits, self._next_to(*question)) if q not in self._known)
            questions, self._habits = list(dict.fromkeys([question, *islice(likely, _AT_ONCE)])), []
            try:
                answers = anyio.from_thread.run(self._ask, questions)
            except ConnectionError as error:
                self.cut_off = error
                raise
            if question[0] == "read":  # Contents that a search passed over must not pile up.
                self._known = {q: answer for q, answer in self._known.items() if q[0] != "read"}
            self._known.update(zip(questions, answers, strict=False))
        return _unwrap(self._known[question])

    def _next_to(self, verb: Any, path: Any, *rest: Any) -> Iterator[Question]:
        """A path that is resolved is then looked at, and a walk goes on to the siblings."""
        if verb == "resolve":
            yield "stat", join(rest[0], path)
        elif verb == "entries" or (verb == "read" and rest[0] == 0):
            folder, wanted = dirname(path), "file" if verb == "read" else "folder"
            siblings = (join(folder, name) for name, kind in self._listed.get(folder, ()) if kind == wanted)
            yield from ((verb, sibling, *rest) for sibling in siblings if sibling > path)


def _unwrap(answer: Any) -> Any:
    if isinstance(answer, Exception):
        raise answer
    return answer
