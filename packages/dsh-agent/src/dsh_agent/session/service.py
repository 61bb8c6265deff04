"""`ctx.sessions`: start and open sessions, and check requests against their logs."""

import secrets

from cordis import Context, Service
from dsh_llm import REQUEST, GenerateOptions, well_formed

from ..errors import AgentError
from .invariant import assert_logged
from .session import Session, now
from .store import SessionInfo, SessionStore, StoredSession


class Sessions(Service):
    key = "sessions"
    inject = (SessionStore,)

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._writing: dict[str, Session] = {}
        ctx.on(REQUEST, self._check)

    def create(self, workspace: str | None = None) -> Session:
        """A new session, whose events are emitted in the caller's scope. It is stored when first written."""
        info = SessionInfo(secrets.token_hex(8), now(), workspace and well_formed(workspace))
        return Session(self.caller, self.ctx[SessionStore], StoredSession(info, (), {}), self._writing)

    async def open(self, session_id: str) -> Session:
        """A stored session. Reading it does not disturb a turn that is running."""
        store = self.ctx[SessionStore]
        stored = await store.read(well_formed(session_id.strip()))
        if stored is None:
            raise AgentError(f"There is no session {session_id!r}. Check the id, and DSH_HOME.", "SESSION_NOT_FOUND")
        return Session(self.caller, store, stored, self._writing)

    def adopt(self, session: Session) -> None:
        """Take over a session from before this service, or the store, was reloaded."""
        session._store, session._writing = self.ctx[SessionStore], self._writing

    def _check(self, options: GenerateOptions) -> None:
        if options.purpose is None and (session := self._writing.get(options.session_id or "")):
            assert_logged(session, options)
