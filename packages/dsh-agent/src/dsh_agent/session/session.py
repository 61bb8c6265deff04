"""One conversation's append-only log."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator, Mapping
from contextlib import asynccontextmanager
from typing import Any

import anyio
from cordis import Context, Emit
from dsh_llm import Delta, GenerateOptions, Message, well_formed
from pydantic_core import from_json, to_json

from ..errors import AgentError
from .event import Event, encode_header, encode_message
from .store import Record, SessionInfo, SessionStore, StoredSession
from .transcript import Transcript

SESSION_EVENT: Emit[Session, Event] = Emit("session/event")
"""An event was appended. It is durable after the next flush."""
SESSION_DELTA: Emit[Session, Delta] = Emit("session/delta")
"""A piece of the reply, as it arrives. The log gets these in batches."""


def now() -> int:
    return time.time_ns() // 1_000_000


class Session:
    """Appending is synchronous; `flush` makes it durable. Both need `writing()`."""

    def __init__(self, ctx: Context, store: SessionStore, stored: StoredSession, writing: dict[str, Session]) -> None:
        self.info: SessionInfo = stored.info
        self.id = stored.info.id
        self._ctx = ctx
        self._store = store
        self._writing = writing
        self._flushing = anyio.Lock(fast_acquire=True)
        self._load(stored)

    def _load(self, stored: StoredSession) -> None:
        self._images = dict(stored.images)
        self._length = len(stored.records)
        self._unsaved: list[Record] = []
        self._unsaved_images: dict[str, bytes] = {}
        self._deltas: list[Delta] = []
        self.transcript = Transcript(self._images)
        for record in stored.records:
            try:
                self.transcript.apply(_event(record))
            except (ValueError, LookupError, TypeError) as error:
                raise AgentError(f"Event {record.seq} of session {self.id} is damaged.", "STORE_FAILED") from error
        self._header = to_json(self.transcript.header)

    def derive_messages(self) -> tuple[Message, ...]:
        """The history that the model sees, and the only source of it."""
        return self.transcript.messages

    async def events(self) -> list[Event]:
        """The whole log, read from the store."""
        async with self._flushing:
            stored = await self._store.read(self.id)
            return list(map(_event, [*(stored.records if stored else ()), *self._unsaved]))

    @asynccontextmanager
    async def writing(self) -> AsyncIterator[None]:
        """Be the only writer. First catches up with other writers; at the end flushes, even if cancelled."""
        stored_length = await self._store.claim(self.info)
        self._writing[self.id] = self
        try:
            saved = self._length - len(self._unsaved)
            if stored_length < saved:
                raise AgentError(f"The store no longer has all of session {self.id}.", "SESSION_NOT_FOUND")
            if stored_length > saved and (stored := await self._store.read(self.id)):
                self._load(stored)
            yield
        finally:
            del self._writing[self.id]
            with anyio.CancelScope(shield=True):
                try:
                    await self.flush()
                finally:
                    await self._store.release(self.id)

    def append(self, type: str, /, **data: Any) -> Event:
        """Log an event. `data` must be JSON, and is copied. Plugins may use types of their own."""
        if self._writing.get(self.id) is not self:
            raise AgentError("Events can be logged only in a turn, or inside `session.writing()`.", "NOT_WRITING")
        record = Record(type, self._length, now(), to_json(data, inf_nan_mode="null").decode())
        event = _event(record)
        self.transcript.apply(event)  # From the stored form, so that a resumed session sees exactly the same.
        self._length += 1
        self._unsaved.append(record)
        self._ctx.emit(SESSION_EVENT, self, event)
        return event

    def append_message(self, type: str, message: Message, /, **data: Any) -> Event:
        """Log a "user/message", an "assistant/message" or a "tool/result"."""
        images: dict[str, bytes] = {}
        encoded = encode_message(message, images)
        self._images.update(images)
        self._unsaved_images.update(images)
        if message.role == "assistant":
            self._deltas.clear()  # The message holds them.
        return self.append(type, **self.position, message=encoded, **data)

    @property
    def position(self) -> Mapping[str, int]:
        """The current turn and step, for an event's data."""
        return {"turn": self.transcript.turn, "step": self.transcript.step}

    def append_header(self, options: GenerateOptions) -> None:
        """Log a request's model, prompt, tools and settings, if they have changed."""
        if not self.has_header(options):
            self._header = to_json(self.append("request/header", header=encode_header(options)).data["header"])

    def has_header(self, options: GenerateOptions) -> bool:
        return to_json(encode_header(options), inf_nan_mode="null") == self._header

    def add_delta(self, delta: Delta) -> None:
        """Show a piece of the reply now, and keep it for `seal`."""
        self._deltas.append(delta)
        self._ctx.emit(SESSION_DELTA, self, delta)

    def seal(self) -> None:
        """Log the text and reasoning that arrived since the last seal as one event."""
        pieces: dict[tuple[int, str], list[str]] = {}
        for delta in self._deltas:
            if delta.type != "tool-call-delta":  # A call that is not whole is never used.
                pieces.setdefault((delta.index, delta.type.removesuffix("-delta")), []).append(delta.text)
        self._deltas.clear()
        if pieces:
            blocks = [{"index": i, "type": kind, "text": well_formed("".join(p))} for (i, kind), p in pieces.items()]
            self.append("assistant/chunk", **self.position, blocks=blocks)

    async def flush(self) -> None:
        """Make all that was appended durable. If this raises, do not go ahead."""
        async with self._flushing:
            records, images = self._unsaved[:], dict(self._unsaved_images)
            if records:
                await self._store.append(self.id, records, images)
                del self._unsaved[: len(records)]
                for digest in images:
                    del self._unsaved_images[digest]


def _event(record: Record) -> Event:
    return Event(record.type, record.seq, record.time, from_json(record.data))
