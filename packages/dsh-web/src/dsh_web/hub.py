"""The open sessions of one server. It passes on what agents do, and holds their questions until someone answers."""

from __future__ import annotations

import asyncio
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import anyio
from cordis import ConfigError, Effect
from cordis.loader import RELOAD_FAILED, RELOADED
from dsh_agent import (
    APPROVAL,
    QUESTION,
    SESSION_DELETED,
    SESSION_DELTA,
    SESSION_EVENT,
    TURN_ENDED,
    TURN_STARTED,
    Agent,
    AgentContext,
    Approval,
    Decision,
    Event,
    Question,
    Session,
    SessionInfo,
    Turn,
)
from dsh_base import set_sandbox
from dsh_llm import ADAPTERS_UPDATED, Delta, well_formed

from .http import Json, problem_of
from .room import Ask, Room

_KEPT_ROOMS = 16
_KEPT_SECONDS = 600


class Hub:
    def __init__(self, ctx: AgentContext, sandbox: str | None) -> None:
        self.ctx = ctx
        self.sandbox = sandbox
        """The mode in which each agent starts, in place of the configured one."""
        self.rooms: dict[str, Room] = {}
        self.running: dict[str, Agent] = {}
        """The agents that are in a turn, subagents too, by session."""
        self.closed = False
        self.news: Json = {"sessions": 0, "plugins": 0, "edits": 0, "reloaded": [], "problem": None}
        """Counters that tell a page what to fetch again, and how the last edit to a watched file went."""
        self._watchers: set[asyncio.Event] = set()
        self._followers: dict[Room, Effect] = {}
        self._opening: dict[str, anyio.Event] = {}
        ctx.on(SESSION_EVENT, self._event)
        ctx.on(SESSION_DELTA, self._delta)
        ctx.on(TURN_STARTED, self._started)
        ctx.on(TURN_ENDED, self._ended)
        ctx.on(APPROVAL, self._approval)
        ctx.on(QUESTION, self._question)
        # These are sent in the root's scope, which a scope below it does not hear.
        root = ctx.fiber.parent.ctx if ctx.fiber.parent else ctx
        for effect in (
            root.on(ADAPTERS_UPDATED, lambda: self.announce("plugins")),
            root.on(SESSION_DELETED, self._deleted),
            root.on(RELOADED, self.reloaded),
            root.on(RELOAD_FAILED, self.reload_failed),
        ):
            ctx.defer(effect.dispose)

    def announce(self, topic: str, **facts: object) -> None:
        self.news = self.news | {topic: self.news[topic] + 1, **facts}
        for watcher in self._watchers:
            watcher.set()

    def close(self) -> None:
        self.closed = True
        for agent in list(self.running.values()):
            agent.cancel()
        self.announce("sessions")

    async def start(self, model: str | None) -> Room:
        """A new session. It is stored with its first message."""
        agent = await self.ctx.agents.create(model, workspace=".")
        await set_sandbox(agent, self.sandbox)
        room = self._add(agent.session.info)
        room.agent = agent
        return room

    async def open(self, session_id: str) -> Room:
        session_id = session_id.strip()
        while (opening := self._opening.get(session_id)) is not None:
            await opening.wait()
        if (room := self.rooms.get(session_id)) is None:
            self._opening[session_id] = anyio.Event()
            room = self._add(SessionInfo(session_id, 0))
            try:
                await room.catch_up()
                await room.probe()
            except BaseException:
                self.rooms.pop(session_id, None)
                raise
            finally:
                self._opening.pop(session_id).set()
        elif room.events and not room.watchers and not room.busy:  # Nobody has been following it.
            await room.catch_up()
            await room.probe()
        room.used = time.monotonic()
        return room

    @contextmanager
    def watch(self, room: Room | None) -> Iterator[asyncio.Event]:
        """An event that is set at any change. It holds no backlog, so a reader that falls behind costs nothing."""
        changed = asyncio.Event()
        self._watchers.add(changed)
        if room is not None:
            room.watchers.add(changed)
            if room not in self._followers:
                self._followers[room] = self.ctx.spawn(room.follow)
        try:
            yield changed
        finally:
            self._watchers.discard(changed)
            if room is not None:
                room.watchers.discard(changed)
                room.used = time.monotonic()
                if not room.watchers:
                    self._followers.pop(room).dispose()

    def _add(self, info: SessionInfo) -> Room:
        idle = sorted((r for r in self.rooms.values() if not r.watchers and not r.busy), key=lambda room: -room.used)
        for old in idle[_KEPT_ROOMS:]:
            if time.monotonic() - old.used > _KEPT_SECONDS:
                self._forget(old)
        room = self.rooms[info.id] = Room(self.ctx, info, self.running, self.sandbox)
        return room

    def _forget(self, room: Room) -> None:
        del self.rooms[room.id]
        if room.agent is not None:
            self.ctx.spawn(room.agent.aclose)

    def _event(self, session: Session, event: Event) -> None:
        if (room := self.rooms.get(session.id)) is not None:
            room.hear(session, event)
        if event.type in ("session/title", "step/start") and event.data.get("step", 1) == 1:
            self.announce("sessions")

    def _delta(self, session: Session, delta: Delta) -> None:
        if (room := self.rooms.get(session.id)) is not None:
            room.hear_delta(session, delta)

    def _started(self, agent: Agent, turn: Turn) -> None:
        self.running[agent.session.id] = agent

    def _ended(self, agent: Agent, turn: Turn) -> None:
        began = agent.turn is None and self.running.pop(agent.session.id, None) is not None
        if (room := self.rooms.get(agent.session.id)) is not None:
            room.used = time.monotonic()
            logged = began and room.events and room.events[-1].data.get("reason") == "error"
            if turn.error is not None and not logged:
                facts = problem_of(turn.error)
                notice = {"kind": "failed", "level": "error", "text": facts["message"], "facts": facts}
                room.thread.add("notice", notice=notice, unsent=None if began else turn.prompt.text)
        self.announce("sessions")

    async def _ask(self, agent: Agent, request: Approval | Question) -> Decision | str | None:
        if (room := self.rooms.get(agent.lineage[-1].session.id)) is None:
            return None
        ask = room.ask = Ask(request, agent.session.id)
        self.announce("sessions")
        try:
            await ask.answered.wait()
        finally:
            room.ask = None
            self.announce("sessions")
        return ask.answer

    async def _approval(self, agent: Agent, approval: Approval) -> Decision | None:
        return answer if isinstance(answer := await self._ask(agent, approval), Decision) else None

    async def _question(self, agent: Agent, question: Question) -> str | None:
        return answer if isinstance(answer := await self._ask(agent, question), str) else None

    def _deleted(self, session_id: str) -> None:
        if (room := self.rooms.get(session_id)) is not None:
            room.deleted = True
            self._forget(room)
        self.announce("sessions")

    def reloaded(self, rows: Sequence[str]) -> None:
        self.announce("plugins", edits=self.news["edits"] + 1, reloaded=list(rows), problem=None)

    def reload_failed(self, error: ConfigError) -> None:
        self.announce("plugins", edits=self.news["edits"] + 1, reloaded=[], problem=well_formed(str(error)))
