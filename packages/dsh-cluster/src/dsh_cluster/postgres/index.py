"""The search index. It is brought up to date when someone searches, so that workers never pay for it."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from itertools import count, islice
from typing import TYPE_CHECKING, Final

import anyio
from dsh_agent import Record, SessionInfo, search_text
from pydantic_core import to_json

from .statements import INFO

if TYPE_CHECKING:
    from .database import Database

# A tsvector holds 1 MB, so a long event is indexed in parts, which overlap by more than a query's length.
_PART_WORDS, _OVERLAP = 2500, 500
_WORD = re.compile("[^ ]{1,64}")  # A lexeme holds 2 kB.
_PARTS_AT_ONCE = 500

_BACKLOG: Final = """
WITH waiting AS (
    SELECT key, indexed FROM dsh.sessions WHERE key >= %(key)s AND indexed < length ORDER BY key LIMIT 200
), oldest AS (
    SELECT key, e.*, sum(octet_length(data)) OVER (ORDER BY key, seq) - octet_length(data) AS bytes_before
    FROM waiting, LATERAL (SELECT * FROM dsh.events WHERE session = key AND seq >= indexed ORDER BY seq LIMIT 2000) AS e
    ORDER BY key, seq LIMIT 2000
)
SELECT key, type, seq, time, data FROM oldest WHERE bytes_before < 4000000 ORDER BY key, seq
"""
_ADD: Final = """
WITH locked AS (
    SELECT key, (%(reached)s::jsonb ->> key::text)::integer AS reached FROM dsh.sessions
    WHERE key = ANY (%(keys)s::bigint[]) ORDER BY key FOR NO KEY UPDATE
), marked AS (
    UPDATE dsh.sessions AS s SET indexed = greatest(indexed, reached) FROM locked WHERE s.key = locked.key
)
INSERT INTO dsh.words
SELECT key, (r ->> 1)::integer, (r ->> 2)::integer, r ->> 3
FROM jsonb_array_elements(%(rows)s::jsonb) AS r JOIN locked ON key = (r ->> 0)::bigint
ON CONFLICT DO NOTHING
"""
# The index finds the rows that have a phrase's words, and `strpos` those that have them in a row.
_FIND: Final = f"""
WITH hits AS (
    SELECT session, min(seq) FILTER (WHERE number = 1) AS first
    FROM unnest(%(queries)s::text[], %(phrases)s::text[]) WITH ORDINALITY AS wanted (query, phrase, number)
    JOIN dsh.words ON array_to_tsvector(string_to_array(text, ' ')) @@ query::tsquery
        AND strpos(' ' || text, ' ' || phrase) > 0
    GROUP BY session HAVING count(DISTINCT number) = cardinality(%(phrases)s::text[])
), newest AS (
    SELECT * FROM hits JOIN dsh.sessions ON key = session ORDER BY updated_at DESC, key DESC LIMIT %(limit)s
)
SELECT {INFO}, type, seq, time, data FROM newest JOIN dsh.events AS e ON e.session = key AND seq = first
ORDER BY updated_at DESC, key DESC
"""  # noqa: S608 - only fixed text is joined


async def catch_up(database: Database) -> None:
    key = 0
    while backlog := await database.fetch(_BACKLOG, {"key": key}):
        parts = ((key, record[1], *part) for key, *record in backlog for part in _parts(Record._make(record)))
        reached = {key: seq + 1 for key, _, seq, _, _ in backlog}
        last = False
        while not last:  # The sessions are marked only with the last of their parts.
            rows = list(islice(parts, _PARTS_AT_ONCE))
            last = len(rows) < _PARTS_AT_ONCE
            marks = to_json(reached if last else {}).decode()
            await database.fetch(_ADD, {"keys": list(reached), "reached": marks, "rows": to_json(rows).decode()})
            await anyio.lowlevel.checkpoint_if_cancelled()
        key = backlog[-1][0]


def _parts(record: Record) -> Iterator[tuple[int, str]]:
    words, part = (word[0] for word in _WORD.finditer(search_text(record))), list[str]()
    for number in count():
        if not (more := list(islice(words, _PART_WORDS))):
            return
        part = part[-_OVERLAP:] + more
        yield number, " ".join(part)


async def find(database: Database, phrases: Sequence[Sequence[str]], limit: int) -> list[tuple[SessionInfo, Record]]:
    phrases = [_WORD.findall(" ".join(words)) for words in phrases]
    queries = [" & ".join(f"'{word}'" for word in words) + ":*" for words in phrases]  # Words hold no quote.
    rows = await database.fetch(_FIND, {"queries": queries, "phrases": list(map(" ".join, phrases)), "limit": limit})
    return [(SessionInfo(*row[:-4]), Record(*row[-4:])) for row in rows]
