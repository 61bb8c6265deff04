"""One open session: an agent, and what the editor is told of it."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any

import anyio
from acp import Client, schema
from dsh_agent import (
    SESSION_DELTA,
    SESSION_EVENT,
    Agent,
    AgentError,
    Commands,
    Event,
    Prompt,
    Session,
    Turn,
    TurnStoppedError,
)
from dsh_base import spending
from dsh_llm import Delta, LlmError

from .content import fenced
from .outbox import Outbox
from .settings import Settings
from .view import View

# An editor's thread is one session for good, and has its own ways to start and find others.
_SWITCHING = ("new", "resume", "fork", "undo")
_STOP_REASONS: dict[str, schema.StopReason] = {
    "aborted": "cancelled",
    "max-tokens": "max_tokens",
    "max-total-tokens": "max_tokens",
}


class Thread:
    def __init__(self, agent: Agent, client: Client) -> None:
        self.id, self.agent = agent.session.id, agent
        self.outbox = Outbox(client, self.id)
        self.settings = Settings(agent)
        self.view = View(agent, self.outbox)
        self._prompts: set[anyio.CancelScope] = set()
        self._warnings: list[str] = []
        self._shown: dict[str, object] = {}
        agent.ctx.spawn(self.outbox.run)
        agent.ctx.on(SESSION_EVENT, self._event)
        agent.ctx.on(SESSION_DELTA, self._delta)

    def warn(self, text: str) -> None:
        """Say something before the next answer."""
        self._warnings.append(text)

    async def opened(self) -> dict[str, Any]:
        """The fields of the answer that opens a session. What takes longer to find out follows it."""
        state = {"modes": await self.settings.modes(), "config_options": await self.settings.options()}
        self._shown = {"settings": state["config_options"], "mode": self.settings.mode}
        self.agent.ctx.spawn(self._introduce)
        return state

    async def _introduce(self) -> None:
        await anyio.sleep(0.05)  # Editors drop updates to a session whose id they have not been told yet.
        with suppress(LlmError, AgentError):
            await self._show_commands()
            await self.settings.find_models()
            await self.show_settings()

    async def show_history(self) -> None:
        for event in await self.agent.session.events():
            self.view.show(self.agent.session, event, live=False)
        await self.outbox.sent()

    async def show_settings(self) -> None:
        if self._is_news("mode", mode := self.settings.mode) and mode:
            self.outbox.put(schema.CurrentModeUpdate(current_mode_id=mode))
        if self._is_news("settings", options := await self.settings.options()):
            self.outbox.put(schema.ConfigOptionUpdate(config_options=[*options]))

    def cancel(self) -> None:
        self.agent.cancel()
        for scope in self._prompts:
            scope.cancel()

    async def prompt(self, parts: Sequence[Prompt]) -> schema.StopReason:
        """Every update of the turn is sent before this returns or raises."""
        reason: schema.StopReason = "cancelled"
        turn: Turn | None = None
        while self._warnings:
            self.view.notice(self._warnings.pop(0))
        try:
            with anyio.CancelScope() as scope:
                self._prompts.add(scope)
                if parts and isinstance(parts[0], str) and parts[0].lstrip().startswith("/"):
                    if (said := await self._command(parts[0])) is None:
                        return "end_turn"
                    parts = [said, *parts[1:]]
                await (turn := self.agent.followup(*parts))
                reason = "end_turn"
        except TurnStoppedError as stopped:
            reason = _STOP_REASONS.get(stopped.reason, "max_turn_requests")
        finally:
            self._prompts.discard(scope)
            if turn is not None:
                turn.cancel()
                await turn.ended.wait()
            await self.outbox.sent()
            if not self.agent.ctx.fiber.leaving:
                self.agent.ctx.spawn(self._take_stock)
        return reason

    async def _command(self, line: str) -> str | None:
        """Run a slash command, and return what it has for the model."""
        try:
            if line.split()[0][1:].lower() in _SWITCHING:
                raise AgentError("Use the editor's own list of threads to change sessions.", "INVALID_COMMAND")
            outcome = await self.agent.ctx[Commands].run(self.agent, line)
        except (AgentError, LlmError) as mistake:
            self.view.notice(str(mistake))
            return None
        if outcome.session is not None:
            outcome = replace(outcome, text=f"{outcome.text}\nThis thread stays on session {self.id}.")
        if outcome.text:
            self.outbox.say("agent", f"{fenced(outcome.text)}\n")
        await self.show_settings()
        return outcome.prompt

    async def _take_stock(self) -> None:
        with suppress(LlmError, AgentError):
            if self._is_news("title", title := self.agent.session.transcript.title) and title:
                self.outbox.put(schema.SessionInfoUpdate(title=title))
            await self._show_commands()
            spent = await spending(self.agent.ctx, self.agent.session.transcript, self.agent.model)
            if spent.context is not None and spent.window:
                cost = None if spent.cost is None else schema.Cost(amount=spent.cost, currency="USD")
                self.outbox.put(schema.UsageUpdate(used=spent.context, size=spent.window, cost=cost))

    async def _show_commands(self) -> None:
        commands = [
            schema.AvailableCommand(name=name, description=command.help)
            for name, command in (await self.agent.ctx[Commands].of(self.agent)).items()
            if name not in _SWITCHING
        ]
        if self._is_news("commands", commands):
            self.outbox.put(schema.AvailableCommandsUpdate(available_commands=commands))

    def _is_news(self, topic: str, value: object) -> bool:
        before, self._shown[topic] = self._shown.get(topic), value
        return before != value

    def _event(self, session: Session, event: Event) -> None:
        self.view.show(session, event, live=True)

    def _delta(self, session: Session, delta: Delta) -> None:
        if session is self.agent.session and delta.type != "tool-call-delta":
            self.outbox.say("agent" if delta.type == "text-delta" else "thought", delta.text)
