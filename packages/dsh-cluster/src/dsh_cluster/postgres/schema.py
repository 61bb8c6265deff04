"""The tables, in the schema `dsh`. This is the stored format."""

FORMAT_VERSION = 1

EXISTS = "SELECT to_regclass('dsh.format') IS NOT NULL, current_setting('server_encoding')"
VERSION = "SELECT version FROM dsh.format"

# One message, and so one transaction that no pause of this process can hold open. The lock orders first starts.
CREATE = f"""
SELECT pg_advisory_xact_lock({int.from_bytes(b"dshp")}, 0);
CREATE SCHEMA IF NOT EXISTS dsh;
DO $$ BEGIN IF NOT EXISTS (SELECT FROM pg_tables WHERE schemaname = 'dsh' AND tablename = 'format') THEN
    CREATE TABLE dsh.format AS SELECT {FORMAT_VERSION} AS version;
    CREATE TABLE dsh.sessions (
        key bigint GENERATED ALWAYS AS IDENTITY PRIMARY KEY,
        id text NOT NULL UNIQUE,
        created_at bigint NOT NULL,
        workspace text,
        parent text,
        updated_at bigint NOT NULL DEFAULT 0,
        title text NOT NULL DEFAULT '',
        model text NOT NULL DEFAULT '',
        turns integer NOT NULL DEFAULT 0,
        length integer NOT NULL DEFAULT 0,
        indexed integer NOT NULL DEFAULT 0,
        holder bigint,
        holder_name text,
        fence bigint NOT NULL DEFAULT 0
    );
    CREATE INDEX ON dsh.sessions (coalesce(parent, ''), updated_at DESC, key DESC);
    CREATE TABLE dsh.events (
        session bigint REFERENCES dsh.sessions ON DELETE CASCADE,
        seq integer,
        type text NOT NULL,
        time bigint NOT NULL,
        data text NOT NULL,
        PRIMARY KEY (session, seq)
    );
    CREATE TABLE dsh.images (
        session bigint REFERENCES dsh.sessions ON DELETE CASCADE,
        sha256 text,
        data bytea NOT NULL,
        PRIMARY KEY (session, sha256)
    );
    CREATE TABLE dsh.words (
        session bigint REFERENCES dsh.sessions ON DELETE CASCADE,
        seq integer,
        part integer,
        text text NOT NULL,
        PRIMARY KEY (session, seq, part)
    );
    CREATE INDEX ON dsh.words USING gin (array_to_tsvector(string_to_array(text, ' ')));
END IF; END $$;
"""  # noqa: S608 - only numbers are filled in
