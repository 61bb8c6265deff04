"""`ctx.system_prompt`: the system prompt, put together from plugins' sections."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, TypeAlias

from cordis import Context, Effect, PluginConfig, Service
from dsh_llm import Message, well_formed

from .scoped import ScopedTable

if TYPE_CHECKING:
    from .agent import Agent

PERSONA = "persona"

Section: TypeAlias = "str | Callable[[Agent], str | None]"
Note: TypeAlias = "Callable[[Agent], Awaitable[str | None]]"


class SystemPrompt(Service):
    """`ctx.system_prompt`: the system prompt, put together from plugins' sections."""

    key = "system_prompt"

    class Config(PluginConfig):
        persona: str = "You are a careful assistant. Use your tools where they help, and say so when you are unsure."
        """The first section."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._sections: ScopedTable[tuple[int, Section]] = ScopedTable("prompt section")
        self._notes: ScopedTable[Note] = ScopedTable("note")
        self.section(PERSONA, config.persona, order=0)

    def section(self, name: str, text: Section, *, order: int = 100) -> Effect:
        """Add text, or a function of the agent. Keep it steady: any change costs the provider's cache."""
        return self._sections.add(self.caller, name, (order, text))

    def note(self, name: str, text: Note) -> Effect:
        """Add facts that may change. Asked as each turn starts, logged as a message when new, and never compacted."""
        return self._notes.add(self.caller, name, text)

    async def _log_notes(self, agent: Agent) -> None:
        for name, note in self._notes.seen_from(agent.ctx).items():
            text, last = await note(agent), agent.session.transcript._history.notes.get(name)
            if text or last is not None:
                message = Message.user(text or f"The earlier note on {name} no longer applies.")
                if message != last:
                    agent.session.append_message("user/message", message, source=name, note=True)

    def assemble(self, agent: Agent) -> str | None:
        """The sections that are not empty, by order and then by name."""
        sections = sorted(self._sections.seen_from(agent.ctx).values(), key=lambda section: section[0])
        texts = (text if isinstance(text, str) else text(agent) or "" for _, text in sections)
        return well_formed("\n\n".join(filter(None, map(str.strip, texts)))) or None
