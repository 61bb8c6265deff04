"""The search index. It is brought up to date when someone searches, so that turns never pay for it."""

from collections.abc import Sequence
from sqlite3 import Connection

from ..event import DAMAGE
from ..store import Record
from ..words import search_words

SCHEMA = "CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'ascii', columnsize = 0);"
"""A row's id is its session's key in the high 32 bits, and its event's `seq` in the low."""

_SLICE = 2000


def catch_up(db: Connection) -> bool:
    """Index some of the backlog, and say whether there was any."""
    rows = db.execute(
        "SELECT key, type, seq, time, data FROM sessions CROSS JOIN events ON session = key AND seq >= indexed"
        " WHERE indexed < length ORDER BY key, seq LIMIT ?",
        (_SLICE,),
    ).fetchall()
    texts = ((key << 32 | record[1], _words(Record._make(record))) for key, *record in rows)
    db.executemany("INSERT INTO words (rowid, text) VALUES (?, ?)", [row for row in texts if row[1]])
    reached = {key: seq + 1 for key, _, seq, _, _ in rows}
    db.executemany("UPDATE sessions SET indexed = ?2 WHERE key = ?1", reached.items())
    return bool(rows)


def _words(record: Record) -> str:
    try:
        return " ".join(search_words(record))
    except DAMAGE:
        return ""  # Opening its session reports the damage; the others can still be found.


def find(db: Connection, phrases: Sequence[Sequence[str]], limit: int) -> list[tuple[int, int]]:
    """The key of each session that matches, and the `seq` of its first match."""
    first, *others = (f'"{" ".join(words)}" *' for words in phrases)  # Words hold no quote.
    also = " AND key IN (SELECT rowid >> 32 FROM words WHERE words MATCH ?)" * len(others)
    return db.execute(
        "SELECT key, first & 0xffffffff"  # noqa: S608 - only fixed text is joined
        " FROM (SELECT min(rowid) AS first FROM words WHERE words MATCH ? GROUP BY rowid >> 32)"
        f" JOIN sessions ON key = first >> 32 WHERE 1{also} ORDER BY updated_at DESC, key DESC LIMIT ?",
        (first, *others, limit),
    ).fetchall()


def forget(db: Connection, key: int) -> None:
    if db.execute("DELETE FROM words WHERE rowid BETWEEN ? AND ?", (key << 32, key << 32 | 0xFFFFFFFF)).rowcount:
        db.execute("INSERT INTO words (words) VALUES ('optimize')")  # Until then, deleted words stay in the file.
