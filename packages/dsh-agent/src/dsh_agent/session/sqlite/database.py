"""The SQLite file: its schema, its format version, and blocking access to it."""

import os
import sqlite3
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from filelock import FileLock

from ...errors import AgentError
from ..store import Record, SessionInfo, StoredSession
from . import index
from .holders import Holder, process_of

FORMAT_VERSION = 1

_APPLICATION_ID = int.from_bytes(b"dshp")
_BUSY_SECONDS = 60
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE sessions (
    key INTEGER PRIMARY KEY,
    id TEXT NOT NULL UNIQUE,
    created_at INTEGER NOT NULL,
    workspace TEXT,
    parent TEXT,
    updated_at INTEGER NOT NULL DEFAULT 0,
    title TEXT NOT NULL DEFAULT '',
    model TEXT NOT NULL DEFAULT '',
    turns INTEGER NOT NULL DEFAULT 0,
    length INTEGER NOT NULL DEFAULT 0,
    indexed INTEGER NOT NULL DEFAULT 0,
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
{index.SCHEMA}
PRAGMA application_id = {_APPLICATION_ID};
PRAGMA user_version = {FORMAT_VERSION};
COMMIT;
"""
_INFO = "SELECT id, created_at, workspace, parent, updated_at, title, model, turns FROM sessions"
_EVENTS = "SELECT type, seq, time, data FROM events WHERE session = ?"
_IMAGES = "SELECT sha256, data FROM session_images JOIN images USING (sha256) WHERE session = ?"


class Database:
    """Use it from one thread at a time, and make each change inside `transaction`."""

    def __init__(self, path: Path) -> None:
        locks = path.with_name(f"{path.name}-locks")
        for folder in (path.parent, locks):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        # SQLite does not wait its turn when several processes switch a new file to WAL.
        with FileLock(locks / "open", timeout=_BUSY_SECONDS):
            if not path.exists():
                os.close(os.open(path, os.O_CREAT | os.O_WRONLY, 0o600))
            self.db = sqlite3.connect(path, timeout=_BUSY_SECONDS, isolation_level=None, check_same_thread=False)
            try:
                self._prepare(path)
                self._holder = Holder(locks)
            except BaseException:
                self.db.close()
                raise

    def _prepare(self, path: Path) -> None:
        application, version, tables = self.db.execute(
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
        self.db.executescript("PRAGMA journal_mode = WAL; PRAGMA synchronous = FULL; PRAGMA secure_delete = ON;")
        if not tables:
            self.db.executescript(_SCHEMA)

    def close(self) -> None:
        self.db.close()
        self._holder.close()

    @contextmanager
    def transaction(self, mode: str = "IMMEDIATE") -> Iterator[None]:
        self.db.execute(f"BEGIN {mode}")
        with self.db:
            yield

    def claim(self, info: SessionInfo) -> int:
        self.db.execute(
            "INSERT OR IGNORE INTO sessions (id, created_at, workspace, parent) VALUES (?, ?, ?, ?)",
            (info.id, info.created_at, info.workspace, info.parent),
        )
        holder, length = self.db.execute("SELECT holder, length FROM sessions WHERE id = ?", (info.id,)).fetchone()
        if holder not in (None, self._holder.name) and self._holder.is_alive(holder):
            raise AgentError.busy(info.id, process_of(holder))
        self.db.execute("UPDATE sessions SET holder = ? WHERE id = ?", (self._holder.name, info.id))
        return int(length)

    def release(self, session_id: str) -> None:
        mine = session_id, self._holder.name
        self.db.execute("DELETE FROM sessions WHERE id = ? AND holder = ? AND length = 0", mine)
        self.db.execute("UPDATE sessions SET holder = NULL WHERE id = ? AND holder = ?", mine)

    def append(self, more: StoredSession) -> None:
        info, records, db = more.info, more.records, self.db
        key = self._key(info.id, records[0].seq)
        db.execute(
            "UPDATE sessions SET length = ?, updated_at = ?, title = ?, model = ?, turns = ? WHERE key = ?",
            (records[-1].seq + 1, info.updated_at, info.title, info.model, info.turns, key),
        )
        db.executemany(
            "INSERT INTO events (session, type, seq, time, data) VALUES (?, ?, ?, ?, ?)",
            [(key, *record) for record in records],
        )
        for digest, data in more.images.items():
            db.execute("INSERT OR IGNORE INTO images VALUES (?, ?)", (digest, data))
            db.execute("INSERT OR IGNORE INTO session_images VALUES (?, ?)", (key, digest))

    def delete(self, session_id: str) -> None:
        key = self._key(session_id, None)
        index.forget(self.db, key)
        self.db.execute("DELETE FROM events WHERE session = ?", (key,))
        if self.db.execute("DELETE FROM session_images WHERE session = ?", (key,)).rowcount:
            self.db.execute("DELETE FROM images WHERE sha256 NOT IN (SELECT sha256 FROM session_images)")
        self.db.execute("DELETE FROM sessions WHERE key = ?", (key,))

    def empty_journal(self) -> None:
        """The write-ahead log still has the pages as they were before a delete."""
        self.db.execute("PRAGMA wal_checkpoint(TRUNCATE)")

    def _key(self, session_id: str, length: int | None) -> int:
        found = self.db.execute(
            "SELECT key FROM sessions WHERE id = ? AND holder = ? AND length = coalesce(?, length)",
            (session_id, self._holder.name, length),
        ).fetchone()
        if found is None:
            raise AgentError(f"Session {session_id} has been taken over by another writer.", "SESSION_BUSY")
        return int(found[0])

    def read(self, session_id: str, start: int) -> StoredSession | None:
        with self.transaction("DEFERRED"):
            key, length = self.db.execute(
                "SELECT key, length FROM sessions WHERE id = ?", (session_id,)
            ).fetchone() or (0, 0)
            if not length:
                return None
            records = list(map(Record._make, self.db.execute(f"{_EVENTS} AND seq >= ? ORDER BY seq", (key, start))))
            if (found := min(start, length) + len(records)) != length:
                raise sqlite3.DatabaseError(f"session {session_id} has {found} of its {length} events")
            if start:
                named = {digest for record in records for digest in record.images}
                images = [
                    row for digest in named for row in self.db.execute(f"{_IMAGES} AND sha256 = ?", (key, digest))
                ]
            else:
                images = self.db.execute(_IMAGES, (key,)).fetchall()
            return StoredSession(self._info(key), records, dict(images))

    def list(self, parent: str | None, limit: int | None, offset: int) -> Sequence[SessionInfo]:
        rows = self.db.execute(
            f"{_INFO} WHERE parent IS ? AND length ORDER BY updated_at DESC, key DESC LIMIT coalesce(?, -1) OFFSET ?",
            (parent, limit, offset),
        )
        return [SessionInfo(*row) for row in rows]

    def search(self, phrases: Sequence[Sequence[str]], limit: int) -> Sequence[tuple[SessionInfo, Record]]:
        with self.transaction("DEFERRED"):
            return [
                (self._info(key), Record(*self.db.execute(f"{_EVENTS} AND seq = ?", (key, seq)).fetchone()))
                for key, seq in index.find(self.db, phrases, limit)
            ]

    def _info(self, key: int) -> SessionInfo:
        return SessionInfo(*self.db.execute(f"{_INFO} WHERE key = ?", (key,)).fetchone())
