"""One conversation's append-only log."""

from __future__ import annotations

import asyncio
import time
from collections.abc import AsyncIterator, Mapping, Sequence
from contextlib import asynccontextmanager
from typing import Any

import anyio
from cordis import Context, Emit
from dsh_llm import Delta, GenerateOptions, Message, well_formed

from ..errors import AgentError
from .event import DAMAGE, Event, damaged, dump, encode_header, encode_message
from .store import Record, SessionInfo, SessionStore, StoredSession
from .transcript import Transcript

SESSION_EVENT: Emit[Session, Event] = Emit("session/event")
"""An event was appended. It is durable after the next flush."""
SESSION_DELTA: Emit[Session, Delta] = Emit("session/delta")
"""A piece of the reply, as it arrives. The log gets these in batches."""


def now() -> int:
    return time.time_ns() // 1_000_000


class Session:
    """Appending is synchronous; `flush` makes it durable. Both need `writing()`, which a turn holds."""

    def __init__(self, ctx: Context, store: SessionStore, stored: StoredSession, writing: dict[str, Session]) -> None:
        self.id = stored.info.id
        self._ctx = ctx
        self._store = store
        self._writing = writing
        self._writers = 0
        self._claiming = anyio.Lock(fast_acquire=True)
        self._flushing = anyio.Lock(fast_acquire=True)
        self._load(stored)

    def _load(self, stored: StoredSession) -> None:
        self.images = dict(stored.images)
        """The bytes of each image in the log, by SHA-256."""
        self.length = 0
        """The number of events, and so the next `seq`."""
        self.transcript = Transcript(self.images)
        """What the log says so far."""
        self._origin = stored.info
        self._updated_at = stored.info.updated_at
        self._unsaved: list[Record] = []
        self._unsaved_images: dict[str, bytes] = {}
        self._deltas: list[Delta] = []
        self._asking = False
        """Whether a step's request is under way, which the log shows only once it has text."""
        self._replay(stored.records)

    def _replay(self, records: Sequence[Record]) -> None:
        apply = self.transcript.apply
        for record in records:
            try:
                apply(Event.of(record))
            except DAMAGE as error:
                raise damaged(self.id, record) from error
        self.length += len(records)
        self._header = dump(self.transcript.header)

    @property
    def info(self) -> SessionInfo:
        """What a list shows of it, as it stands now."""
        origin, state = self._origin, self.transcript
        model = started.data.get("model", "") if (started := state.latest.get("turn/start")) else ""
        return SessionInfo(
            self.id,
            origin.created_at,
            origin.workspace,
            origin.parent,
            self._updated_at,
            state.title,
            model,
            state.turn,
        )

    @property
    def is_writing(self) -> bool:
        """Whether it is inside `writing()`."""
        return self._writers > 0

    def derive_messages(self) -> tuple[Message, ...]:
        """The history that the model sees, and the only source of it."""
        return self.transcript.messages

    async def events(self) -> list[Event]:
        """The whole log, read from the store."""
        async with self._flushing:
            stored = await self._store.read(self.id)
            return list(map(Event.of, [*(stored.records if stored else ()), *self._unsaved]))

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Be the only writer. First catches up with other writers; at the end flushes, even if cancelled.

        Blocks on this same object may overlap, so a plugin can log whether or not a turn is running.
        """
        async with self._claiming:
            if not self._writers:
                await self._claim()
            self._writers += 1
        try:
            yield
        finally:
            with anyio.CancelScope(shield=True):
                async with self._claiming:
                    self._writers -= 1
                    try:
                        await self.flush()
                    finally:
                        if not self._writers:
                            self._writing.pop(self.id, None)  # A reload of the store has forgotten it.
                            await self._store.release(self.id)

    async def _claim(self) -> None:
        stored_length = await self._store.claim(self._origin)
        try:
            saved = self.length - len(self._unsaved)
            if stored_length < saved:
                raise AgentError(f"Session {self.id} has been deleted from the store.", "SESSION_NOT_FOUND")
            if stored_length > saved and (stored := await self._store.read(self.id)):
                self._load(stored)
        except BaseException:
            with anyio.CancelScope(shield=True):
                await self._store.release(self.id)
            raise
        self._writing[self.id] = self

    def append(self, type: str, /, **data: Any) -> Event:
        """Log an event. `data` must be JSON, and is copied. Plugins may use types of their own."""
        if not self._writers:
            raise AgentError("Events can be logged only in a turn, or inside `session.writing()`.", "NOT_WRITING")
        record = Record(type, self.length, now(), dump(data).decode())
        event = Event.of(record)
        self.transcript.apply(event)  # From the stored form, so that a resumed session sees exactly the same.
        self.length += 1
        self._updated_at = record.time
        self._unsaved.append(record)
        self._ctx.emit(SESSION_EVENT, self, event)
        return event

    def append_message(self, type: str, message: Message, /, **data: Any) -> Event:
        """Log an event that holds a message, such as "user/message", "assistant/message" or "tool/result"."""
        if message.role == "assistant":
            self._deltas.clear()  # The message holds them.
        return self.append(type, **self.position, message=self.encode(message), **data)

    def encode(self, message: Message) -> Mapping[str, Any]:
        """A message as it stands in an event. Its images are stored with the next flush."""
        images: dict[str, bytes] = {}
        encoded = encode_message(message, images)
        for digest in images.keys() - self.images.keys() if images else ():
            self.images[digest] = self._unsaved_images[digest] = images[digest]
        return encoded

    def _copy(self, records: Sequence[Record], images: Mapping[str, bytes]) -> None:
        """Begin an empty session with the start of another's log."""
        used = {digest for record in records for digest in record.images if digest in images}
        self._unsaved_images = {digest: images[digest] for digest in used}
        self.images.update(self._unsaved_images)
        self._replay(records)
        self._unsaved += records

    @property
    def position(self) -> Mapping[str, int]:
        """The current turn and step, for an event's data."""
        return {"turn": self.transcript.turn, "step": self.transcript.step}

    def append_header(self, options: GenerateOptions) -> None:
        """Log a request's model, prompt, tools and settings, if they have changed."""
        if not self._has_header(options):
            self._header = dump(self.append("request/header", header=encode_header(options)).data["header"])

    def _has_header(self, options: GenerateOptions) -> bool:
        return dump(encode_header(options)) == self._header

    def add_delta(self, delta: Delta) -> None:
        """Show a piece of the reply now, and keep it for `seal`."""
        self._deltas.append(delta)
        self._ctx.emit(SESSION_DELTA, self, delta)

    def seal(self) -> None:
        """Log the text and reasoning that arrived since the last seal as one event."""
        pieces: dict[tuple[int, str], list[str]] = {}
        for delta in self._deltas:
            if delta.type != "tool-call-delta":  # A call that is not whole is never used.
                pieces.setdefault((delta.index, delta.type), []).append(delta.text)
        self._deltas.clear()
        if pieces:
            blocks = [
                {"index": index, "type": kind.removesuffix("-delta"), "text": well_formed("".join(texts))}
                for (index, kind), texts in pieces.items()
            ]
            self.append("assistant/chunk", **self.position, blocks=blocks)

    async def flush(self) -> None:
        """Make all that was appended durable. If this raises, do not go ahead."""
        async with self._flushing:
            if self._unsaved:
                more = StoredSession(self.info, self._unsaved[:], dict(self._unsaved_images))
                try:
                    await self._store.append(more)
                except asyncio.CancelledError:  # No shield stops asyncio's own cancel, so see what became of it.
                    with anyio.CancelScope(shield=True):
                        stored = await self._store.read(self.id, more.records[-1].seq)
                    if stored and stored.records:
                        self._saved(more)
                    raise
                self._saved(more)

    def _saved(self, more: StoredSession) -> None:
        del self._unsaved[: len(more.records)]
        for digest in more.images:
            del self._unsaved_images[digest]
