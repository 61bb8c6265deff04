"""What the store asks of the database. Values are always parameters."""

# ruff: noqa: S608

from typing import Final

INFO: Final = "id, created_at, workspace, parent, updated_at, title, model, turns"
_MINE: Final = "id = %(id)s AND holder = %(holder)s"

CLAIM: Final = """
INSERT INTO dsh.sessions AS s (id, created_at, workspace, parent, holder, holder_name, fence)
VALUES (%(id)s, %(created_at)s, %(workspace)s, %(parent)s, %(holder)s, %(name)s, coalesce(%(fence)s::bigint, 0))
ON CONFLICT (id) DO UPDATE
SET holder = excluded.holder, holder_name = excluded.holder_name, fence = greatest(s.fence, excluded.fence)
WHERE CASE
    WHEN excluded.fence > 0 THEN excluded.fence >= s.fence
    WHEN s.holder IS NULL OR s.holder = excluded.holder THEN true
    ELSE NOT EXISTS (
        SELECT FROM pg_locks
        WHERE locktype = 'advisory' AND objsubid = 1 AND (classid::bigint << 32 | objid::bigint) = s.holder
    )
END
RETURNING length
"""
HOLDER: Final = "SELECT holder_name FROM dsh.sessions WHERE id = %(id)s AND holder IS NOT NULL"

APPEND: Final = f"""
WITH mine AS (
    UPDATE dsh.sessions
    SET length = %(length)s, updated_at = %(updated_at)s, title = %(title)s, model = %(model)s, turns = %(turns)s
    WHERE {_MINE} AND length = %(first)s
        AND (%(root)s = id OR EXISTS (SELECT FROM dsh.sessions WHERE id = %(root)s AND holder = %(holder)s))
    RETURNING key
), events AS (
    INSERT INTO dsh.events (session, type, seq, time, data)
    SELECT key, r ->> 0, (r ->> 1)::integer, (r ->> 2)::bigint, r ->> 3
    FROM mine, jsonb_array_elements(%(records)s::jsonb) AS r
), images AS (
    INSERT INTO dsh.images
    SELECT mine.key, image.key, decode(image.value, 'base64') FROM mine, json_each_text(%(images)s::json) AS image
    ON CONFLICT DO NOTHING
)
SELECT key FROM mine
"""
APPENDED: Final = f"""
SELECT type, seq, time, data FROM dsh.sessions JOIN dsh.events ON session = key
WHERE {_MINE} AND length = %(length)s AND seq >= %(first)s ORDER BY seq
"""

RELEASE: Final = f"""
WITH empty AS (DELETE FROM dsh.sessions WHERE {_MINE} AND length = 0)
UPDATE dsh.sessions SET holder = NULL, holder_name = NULL WHERE {_MINE} AND length > 0
"""
DELETE: Final = f"DELETE FROM dsh.sessions WHERE {_MINE} RETURNING key"

SESSION: Final = f"""
SELECT key, length, EXISTS (SELECT FROM dsh.images WHERE session = key), {INFO}
FROM dsh.sessions WHERE id = %(id)s AND length > 0
"""
EVENTS: Final = """
SELECT type, seq, time, data FROM dsh.events
WHERE session = %(key)s AND seq >= %(start)s AND seq < %(length)s ORDER BY seq
"""
IMAGES: Final = """
SELECT sha256, data FROM dsh.images WHERE session = %(key)s AND (%(start)s = 0 OR sha256 = ANY (%(named)s::text[]))
"""
LIST: Final = f"""
SELECT {INFO} FROM dsh.sessions WHERE coalesce(parent, '') = %(parent)s AND length > 0
ORDER BY updated_at DESC, key DESC LIMIT %(limit)s OFFSET %(offset)s
"""
