"""The search index. It is brought up to date when someone searches, so that turns never pay for it."""

from collections.abc import Sequence
from contextlib import closing
from sqlite3 import Connection

from ..store import Record
from ..words import SEARCHED_EVENTS, search_text

SCHEMA = "CREATE VIRTUAL TABLE words USING fts5 (text, tokenize = 'ascii', columnsize = 0);"
"""A row's id is its session's key in the high 32 bits, and its event's `seq` in the low."""

_SLICE_EVENTS, _SLICE_CHARS = 10_000, 2 << 20
_BACKLOG = f"""
SELECT key, type, seq, time, CASE WHEN type IN {tuple(SEARCHED_EVENTS)} THEN data END
FROM sessions CROSS JOIN events ON session = key AND seq >= indexed
WHERE indexed < length ORDER BY key, seq LIMIT {_SLICE_EVENTS}
"""  # noqa: S608 - only fixed text is joined


def catch_up(db: Connection) -> bool:
    """Index some of the backlog, and say whether there was any."""
    reached, size = dict[int, int](), 0
    with closing(db.execute(_BACKLOG)) as backlog:
        for key, kind, seq, time, data in backlog:
            reached[key] = seq + 1
            if data and (text := search_text(Record(kind, seq, time, data))):
                db.execute("INSERT INTO words (rowid, text) VALUES (?, ?)", (key << 32 | seq, text))
                if (size := size + len(text)) > _SLICE_CHARS:
                    break
    db.executemany("UPDATE sessions SET indexed = ? WHERE key = ?", [(seq, key) for key, seq in reached.items()])
    return bool(reached)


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
    db.execute("DELETE FROM words WHERE rowid BETWEEN ? AND ?", (key << 32, key << 32 | 0xFFFFFFFF))


def scrub(db: Connection) -> None:
    """Write the whole index anew. Until then, forgotten words stay in the file."""
    db.execute("INSERT INTO words (words) VALUES ('optimize')")
