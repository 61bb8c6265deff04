"""One open session: its log as far as it is known, its agent, and those who watch it."""

from __future__ import annotations

import asyncio
import time
from contextlib import suppress
from dataclasses import dataclass, field

import anyio
from cordis import CordisError
from dsh_agent import (
    Agent,
    AgentContext,
    AgentError,
    Approval,
    Decision,
    Event,
    Question,
    Session,
    SessionInfo,
    Transcript,
)
from dsh_base import Spending, set_sandbox
from dsh_llm import Delta

from .thread import Thread

_POLL_SECONDS = 0.5
_PROBE_SECONDS = 3


@dataclass(slots=True)
class Ask:
    """An approval or a question that a tool waits on."""

    request: Approval | Question
    session: str
    answer: Decision | str | None = None
    answered: anyio.Event = field(default_factory=anyio.Event)


class Room:
    def __init__(self, ctx: AgentContext, info: SessionInfo, running: dict[str, Agent], sandbox: str | None) -> None:
        self.ctx = ctx
        self.info = info
        self.events: list[Event] = []
        self.images: dict[str, bytes] = {}
        self.transcript = Transcript(self.images)
        self.thread = Thread()
        self.agent: Agent | None = None
        self.ask: Ask | None = None
        self.elsewhere = False
        """Whether another process is running a turn in it."""
        self.deleted = False
        self.spending: Spending | None = None
        self.spending_at: object = None
        self.watchers: set[asyncio.Event] = set()
        self.used = time.monotonic()
        self._running = running
        self._sandbox = sandbox
        self._behind = False
        self._reading = anyio.Lock()
        self._waking = anyio.Lock()

    @property
    def id(self) -> str:
        return self.info.id

    @property
    def busy(self) -> bool:
        """Whether this process is running a turn in it."""
        return self.id in self._running or (self.agent is not None and self.agent.busy)

    def touch(self) -> None:
        for watcher in self.watchers:
            watcher.set()

    def hear(self, session: Session, event: Event) -> None:
        if event.seq == len(self.events):
            if len(session.images) > len(self.images):
                self.images |= session.images
            self._apply(event)
            self.elsewhere = False
            self.touch()
        elif event.seq > len(self.events) and not self._behind:  # Another process wrote in between.
            self._behind = True
            self.ctx.spawn(self._try_to_catch_up)

    def hear_delta(self, session: Session, delta: Delta) -> None:
        if session.length == len(self.events):
            self.thread.hear(delta)
            self.touch()

    def _apply(self, event: Event) -> None:
        self.transcript.apply(event)
        self.thread.apply(event)
        self.events.append(event)

    async def catch_up(self) -> None:
        """Read what was logged without this room hearing it."""
        async with self._reading:
            try:
                if self.id not in self._running:
                    stored = await self.ctx.sessions.read(self.id, len(self.events))
                    self.info = stored.info
                    unheard = [Event.of(record) for record in stored.records if record.seq >= len(self.events)]
                    self._take(unheard, dict(stored.images))
                if (agent := self._running.get(self.id)) is not None:
                    session, self.info = agent.session, agent.session.info
                    self._take((await session.events())[len(self.events) :], session.images)
                    if session.is_writing:
                        session.seal()  # The deltas that came before this room listened.
            finally:
                self._behind = False

    def _take(self, events: list[Event], images: dict[str, bytes]) -> None:
        self.images |= images
        try:
            for event in events:
                self._apply(event)
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise AgentError(f"Event {len(self.events)} of session {self.id} is damaged.", "STORE_FAILED") from error
        if events:
            self.touch()

    async def _try_to_catch_up(self) -> None:
        with suppress(AgentError):  # The next event, or the next look at the store, tries again.
            await self.catch_up()

    async def probe(self) -> None:
        """A turn with no end is either running elsewhere or was cut off. Only the store's claim tells which."""
        elsewhere = False
        if self.transcript.in_turn and not self.busy:
            try:
                async with self._reading, self.ctx.sessions.create(id=self.id).writing():
                    pass
            except AgentError as error:
                elsewhere = error.code == "SESSION_BUSY" and not self.busy
        if elsewhere != self.elsewhere:
            self.elsewhere = elsewhere
            self.touch()

    async def follow(self) -> None:
        """Keep up with other processes."""
        probed = time.monotonic()
        while not self.deleted:
            await anyio.sleep(_POLL_SECONDS)
            if self.busy or not self.events:
                continue
            length = len(self.events)
            try:
                await self.catch_up()
                due = self.elsewhere and time.monotonic() - probed > _PROBE_SECONDS
                if due or (len(self.events) > length and self.elsewhere != self.transcript.in_turn):
                    await self.probe()
                    probed = time.monotonic()
            except (AgentError, CordisError) as error:
                self.deleted = error.code == "SESSION_NOT_FOUND"
                self.touch()

    async def wake(self, model: str | None = None) -> Agent:
        """Its agent, which is made on first use and works in the folder where the session began."""
        if self.info.parent is not None:
            raise AgentError("This is a subagent's session. Fork it to go on from here.", "READ_ONLY")
        async with self._waking:
            if self.agent is None:
                agent = await self.ctx.agents.create(model, workspace=self.info.workspace, session=self.id)
                await set_sandbox(agent, self._sandbox, keep_narrower=True)
                self.agent = agent
            return self.agent
