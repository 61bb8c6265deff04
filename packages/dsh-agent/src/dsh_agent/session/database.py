"""The SQLite file: its schema, its format version, and blocking access to it."""

import os
import sqlite3
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ..errors import AgentError
from .holders import Holder, process_of
from .store import Record, SessionInfo, StoredSession

FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"dshp")
_BUSY_SECONDS = 60
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    updated_at INTEGER NOT NULL,
    workspace TEXT,
    length INTEGER NOT NULL DEFAULT 0,
    holder TEXT
);
CREATE TABLE events (
    session INTEGER NOT NULL REFERENCES sessions,
    seq INTEGER NOT NULL,
    type TEXT NOT NULL,
    time INTEGER NOT NULL,
    data TEXT NOT NULL,
    PRIMARY KEY (session, seq)
);
CREATE TABLE images (sha256 TEXT PRIMARY KEY, data BLOB NOT NULL);
CREATE TABLE session_images (
    session INTEGER NOT NULL REFERENCES sessions,
    sha256 TEXT NOT NULL REFERENCES images,
    PRIMARY KEY (session, sha256)
);
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""


class Database:
    """Use it from one thread at a time."""

    def __init__(self, path: Path) -> None:
        locks = path.with_name(f"{path.name}-locks")
        for folder in (path.parent, locks):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._claimed: set[str] = set()
        # SQLite does not wait its turn when several processes switch a new file to WAL.
        with FileLock(locks / "open", timeout=_BUSY_SECONDS):
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self._db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(path)
                self._holder = Holder(locks)
            except BaseException:
                self._db.close()
                raise

    def _prepare(self, path: Path) -> None:
        application, version, tables = self._db.execute(
            "SELECT application_id, user_version, (SELECT count(*) FROM sqlite_master)"
            " FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if tables and application != _APPLICATION_ID:
            raise AgentError(f"{path} is another program's database. It was left as it is.", "STORE_FORMAT")
        if version > FORMAT_VERSION:
            raise AgentError(
                f"{path} is in format {version}, and this dsh reads up to {FORMAT_VERSION}. "
                "Upgrade dsh; the file was left as it is.",
                "STORE_FORMAT",
            )
        self._db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL;")
        if not tables:
            self._db.executescript(_SCHEMA)

    def close(self) -> None:
        self._db.close()
        self._holder.close()

    @contextmanager
    def _transaction(self, mode: str = "IMMEDIATE") -> Iterator[sqlite3.Connection]:
        self._db.execute(f"BEGIN {mode}")
        with self._db:
            yield self._db

    def claim(self, info: SessionInfo) -> int:
        with self._transaction() as db:
            db.execute(
                "INSERT OR IGNORE INTO sessions (id, created_at, updated_at, workspace) VALUES (?, ?, ?, ?)",
                (info.id, info.created_at, info.created_at, info.workspace),
            )
            holder, length = db.execute("SELECT holder, length FROM sessions WHERE id = ?", (info.id,)).fetchone()
            if info.id in self._claimed or (holder not in (None, self._holder.name) and self._holder.is_alive(holder)):
                raise AgentError(
                    f"Session {info.id} is running in {process_of(holder)}. Wait for its turn to end, or stop it.",
                    "SESSION_BUSY",
                )
            db.execute("UPDATE sessions SET holder = ? WHERE id = ?", (self._holder.name, info.id))
        self._claimed.add(info.id)
        return int(length)

    def release(self, session_id: str) -> None:
        self._claimed.discard(session_id)
        self._db.execute(
            "UPDATE sessions SET holder = NULL WHERE id = ? AND holder = ?", (session_id, self._holder.name)
        )

    def append(self, session_id: str, records: Sequence[Record], images: Mapping[str, bytes]) -> None:
        with self._transaction() as db:
            found = db.execute(
                "SELECT key FROM sessions WHERE id = ? AND holder = ? AND length = ?",
                (session_id, self._holder.name, records[0].seq),
            ).fetchone()
            if found is None:
                raise AgentError(f"Session {session_id} has been taken over by another writer.", "SESSION_BUSY")
            key, last = found[0], records[-1]
            db.execute("UPDATE sessions SET length = ?, updated_at = ? WHERE key = ?", (last.seq + 1, last.time, key))
            db.executemany(
                "INSERT INTO events (session, type, seq, time, data) VALUES (?, ?, ?, ?, ?)",
                [(key, *record) for record in records],
            )
            for digest, data in images.items():
                db.execute("INSERT OR IGNORE INTO images VALUES (?, ?)", (digest, data))
                db.execute("INSERT OR IGNORE INTO session_images VALUES (?, ?)", (key, digest))

    def read(self, session_id: str) -> StoredSession | None:
        with self._transaction("DEFERRED") as db:
            found = db.execute(
                "SELECT key, length, created_at, workspace FROM sessions WHERE id = ?", (session_id,)
            ).fetchone()
            if found is None:
                return None
            key, length, *fields = found
            rows = db.execute("SELECT type, seq, time, data FROM events WHERE session = ? ORDER BY seq", (key,))
            records = list(map(Record._make, rows))
            if len(records) != length:
                raise sqlite3.DatabaseError(f"session {session_id} has {len(records)} of its {length} events")
            images = db.execute(
                "SELECT sha256, data FROM session_images JOIN images USING (sha256) WHERE session = ?", (key,)
            )
            return StoredSession(SessionInfo(session_id, *fields), records, dict(images))
