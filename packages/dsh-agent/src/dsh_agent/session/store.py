"""`ctx.session_store`: the seam behind which logs are kept."""

import re
from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cordis import Service


@dataclass(frozen=True, slots=True)
class SessionInfo:
    """What a list shows of a session. Times are milliseconds since the Unix epoch."""

    id: str
    created_at: int
    workspace: str | None = None
    """The folder in which it began."""
    parent: str | None = None
    """For a subagent's session, the one that started it."""
    updated_at: int = 0
    title: str = ""
    model: str = ""
    turns: int = 0


class Record(NamedTuple):
    """An event as it is stored, with its data as JSON text."""

    type: str
    seq: int
    time: int
    data: str

    @property
    def images(self) -> list[str]:
        """The SHA-256 of each image that it may refer to."""
        return re.findall(r'"sha256":"(\w{64})"', self.data)


@dataclass(frozen=True, slots=True)
class StoredSession:
    """A whole log, or the end of one."""

    info: SessionInfo
    records: Sequence[Record]
    images: Mapping[str, bytes]
    """By SHA-256."""


class SessionStore(Service, ABC):
    """Append-only logs with one writer each. Failures are raised as `AgentError`."""

    key = "session_store"

    @abstractmethod
    async def claim(self, info: SessionInfo) -> int:
        """Become the session's only writer, creating it if new; return its number of events.

        Raises `SESSION_BUSY` while a live writer holds it. A dead writer's claim is taken over.
        """

    @abstractmethod
    async def append(self, more: StoredSession) -> None:
        """Store all of these records and the new `info` durably, or nothing. Refused without the claim."""

    @abstractmethod
    async def release(self, session_id: str) -> None:
        """Give the claim up. A session that is still empty is forgotten."""

    @abstractmethod
    async def read(self, session_id: str, start: int = 0) -> StoredSession | None:
        """A session's records from the `seq` `start` on; `None` if there is no such session. It needs no claim.

        From 0 it has all of the session's images, and otherwise only the `images` of those records.
        """

    @abstractmethod
    async def list(self, parent: str | None, limit: int | None, offset: int) -> Sequence[SessionInfo]:
        """The sessions with this parent, the most recently changed first."""

    @abstractmethod
    async def search(self, phrases: Sequence[Sequence[str]], limit: int) -> Sequence[tuple[SessionInfo, Record]]:
        """The newest sessions that have every phrase in the `search_text` of some record.

        A phrase's last word matches as a prefix. Each session comes with its first record that has the first phrase.
        """

    @abstractmethod
    async def delete(self, session_id: str) -> None:
        """Erase a session that this store has claimed, and the images that no other uses."""

    async def scrub(self) -> None:
        """Remove what deleted sessions have left in indexes and journals. It follows each run of `delete` calls."""
