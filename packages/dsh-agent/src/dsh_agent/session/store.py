"""`ctx.session_store`: the seam behind which logs are kept."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

from cordis import Service


@dataclass(frozen=True, slots=True)
class SessionInfo:
    id: str
    created_at: int
    """Milliseconds since the Unix epoch."""
    workspace: str | None = None
    """The folder in which it began."""


class Record(NamedTuple):
    """An event as it is stored, with its data as JSON text."""

    type: str
    seq: int
    time: int
    data: str


@dataclass(frozen=True, slots=True)
class StoredSession:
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
    async def append(self, session_id: str, records: Sequence[Record], images: Mapping[str, bytes]) -> None:
        """Store all of these durably, or none. Refused without the claim."""

    @abstractmethod
    async def release(self, session_id: str) -> None:
        """Give the claim up."""

    @abstractmethod
    async def read(self, session_id: str) -> StoredSession | None:
        """A whole session, which needs no claim; `None` if there is none."""
