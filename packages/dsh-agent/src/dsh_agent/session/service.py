"""`ctx.sessions`: start, open, find, fork and delete sessions, and check requests against their logs."""

import re
import secrets
from collections.abc import Sequence
from dataclasses import dataclass

import anyio
from cordis import Context, Parallel, Service
from dsh_llm import REQUEST, GenerateOptions, well_formed

from ..errors import AgentError
from .invariant import assert_logged
from .session import Session, now
from .store import SessionInfo, SessionStore, StoredSession
from .words import phrases_of, snippet

SESSION_FORKED: Parallel[str, str] = Parallel("session/forked")
"""The first session was forked as the second. Copy what you keep outside the log."""
SESSION_DELETED: Parallel[str] = Parallel("session/deleted")
"""A session was deleted. Delete what you keep outside the log."""

MAX_QUERY_CHARS = 500
MAX_TITLE_CHARS = 200


@dataclass(frozen=True, slots=True)
class SearchHit:
    session: SessionInfo
    seq: int
    """The first event that matches."""
    snippet: str


class Sessions(Service):
    """`ctx.sessions`: start, open, find, fork and delete sessions."""

    key = "sessions"
    inject = (SessionStore,)

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._writing: dict[str, Session] = {}
        ctx.on(REQUEST, self._check)

    def create(self, workspace: str | None = None, *, id: str | None = None, parent: str | None = None) -> Session:
        """A new session, stored when first written. If `id` is taken, its first turn goes on with that session."""
        if id is not None and not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,127}", id):  # Ids name folders.
            raise AgentError(f"A session id has up to 128 of a-z, 0-9, _ and -, unlike {id!r}.", "INVALID_SESSION_ID")
        info = SessionInfo(id or secrets.token_hex(8), now(), workspace and well_formed(workspace), parent)
        return self._session(StoredSession(info, (), {}))

    async def open(self, session_id: str) -> Session:
        """A stored session. Reading it does not disturb a turn that is running."""
        return self._session(await self.read(session_id))

    async def read(self, session_id: str, start: int = 0) -> StoredSession:
        """A session's records as they are stored, from the `seq` `start` on. This is quicker than opening it."""
        session_id = well_formed(session_id.strip())
        if (running := self._writing.get(session_id)) is not None:
            await running.flush()
        stored = await self.ctx[SessionStore].read(session_id, max(0, start))
        if stored is None:
            raise _not_found(session_id)
        return stored

    async def list(
        self, *, parent: str | None = None, limit: int | None = None, offset: int = 0
    ) -> Sequence[SessionInfo]:
        """Sessions, the most recently changed first. Those of subagents are listed under their `parent`."""
        return await self.ctx[SessionStore].list(parent and well_formed(parent.strip()), limit, offset)

    async def search(self, query: str, *, limit: int = 50) -> Sequence[SearchHit]:
        """Sessions that have every word and "quoted phrase" of `query`, whole or as the start of a longer word.

        Each hit has the `session`, the `seq` of its first event that matches, and a `snippet` of that.
        """
        if len(query) > MAX_QUERY_CHARS:
            raise AgentError(f"A search has at most {MAX_QUERY_CHARS} characters.", "INVALID_QUERY")
        phrases = phrases_of(well_formed(query))
        found = await self.ctx[SessionStore].search(phrases, limit) if phrases else ()
        return [SearchHit(info, record.seq, snippet(record, phrases[0])) for info, record in found]

    async def rename(self, session_id: str, title: str) -> None:
        """Set a session's title."""
        title = " ".join(well_formed(title).split())
        if not 0 < len(title) <= MAX_TITLE_CHARS:
            raise AgentError(f"A title has 1 to {MAX_TITLE_CHARS} characters.", "INVALID_TITLE")
        session = self._writing.get(session_id) or await self.open(session_id)
        async with session.writing():
            session.append("session/title", title=title)

    async def fork(self, session_id: str, turns: int | None = None, *, parent: str | None = None) -> SessionInfo:
        """A new session with a copy of the first `turns` turns; by default, of all that have ended."""
        source = await self.read(session_id)
        ends = [record.seq + 1 for record in source.records if record.type == "turn/end"]
        if turns is not None and not 0 <= turns <= len(ends):
            has = f"{len(ends)} finished turn{'s' * (len(ends) != 1)}"
            raise AgentError(
                f"Session {source.info.id} has {has}, so it cannot fork after turn {turns}.", "INVALID_TURN"
            )
        turns = len(ends) if turns is None else turns
        # What was logged between that turn and the next, such as a compaction, belongs to the copy too.
        starts = [record.seq for record in source.records if record.type == "turn/start"]
        kept = source.records[: starts[turns] if turns < len(starts) else None]
        fork = self.create(source.info.workspace, parent=parent)
        async with fork.writing():
            fork._copy(kept, source.images)
            fork.append("session/forked", source=source.info.id, turns=turns)
        await self.ctx.parallel(SESSION_FORKED, source.info.id, fork.id)
        return fork.info

    async def delete(self, *session_ids: str) -> None:
        """Erase sessions and those of their subagents for good, in order. It raises at one that is running.

        Many in one call are much quicker than a call for each.
        """
        try:
            for session_id in session_ids:
                await anyio.lowlevel.checkpoint_if_cancelled()
                await self._delete(well_formed(session_id.strip()))
        finally:
            with anyio.CancelScope(shield=True):
                await self.ctx[SessionStore].scrub()

    async def _delete(self, session_id: str) -> None:
        store = self.ctx[SessionStore]
        length = await store.claim(SessionInfo(session_id, now()))
        with anyio.CancelScope(shield=True):
            try:
                if not length:
                    raise _not_found(session_id)
                for child in await self.list(parent=session_id):
                    await self._delete(child.id)
                await store.delete(session_id)
            finally:
                await store.release(session_id)
            await self.ctx.parallel(SESSION_DELETED, session_id)

    def _adopt(self, session: Session, ctx: Context) -> None:
        """Have a session emit its events in `ctx`, and use the store that there is now, which a reload replaces."""
        session._ctx, session._store, session._writing = ctx, self.ctx[SessionStore], self._writing

    def _session(self, stored: StoredSession) -> Session:
        return Session(self.caller, self.ctx[SessionStore], stored, self._writing)

    def _check(self, options: GenerateOptions) -> None:
        if options.purpose is None and (session := self._writing.get(options.session_id or "")):
            assert_logged(session, options)


def _not_found(session_id: str) -> AgentError:
    return AgentError(f"There is no session {session_id!r}. Check the id, and DSH_HOME.", "SESSION_NOT_FOUND")
