"""`ctx.commands`: slash commands, written once for every front end."""

from __future__ import annotations

import re
from collections.abc import Awaitable, Callable, Iterable, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeAlias

from cordis import Context, Effect, Service, suggest

from .errors import AgentError
from .scoped import ScopedTable

if TYPE_CHECKING:
    from .agent import Agent

_LINE = re.compile(r"/([A-Za-z][\w-]*)(?:\s+(.*))?", re.DOTALL)


@dataclass(frozen=True, slots=True)
class Outcome:
    """What the front end does after a command."""

    text: str = ""
    """Plain text to show."""
    prompt: str | None = None
    """A message to send to the model."""
    session: str | None = None
    """The id of a session to switch to."""


@dataclass(frozen=True, slots=True)
class Command:
    """A slash command."""

    name: str
    """Without its slash."""
    help: str
    run: Callable[[Agent, str], Awaitable[Outcome]]
    """Gets the rest of the line. Raise `AgentError` for a mistake."""
    choices: Callable[[Agent], Awaitable[Sequence[tuple[str, str]]]] | None = None
    """Arguments to offer, each with a description."""


Source: TypeAlias = "Callable[[Agent], Awaitable[Iterable[Command]]]"


class Commands(Service):
    """`ctx.commands`: slash commands, written once for every front end."""

    key = "commands"

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._commands: ScopedTable[Command] = ScopedTable("command")
        self._sources: ScopedTable[Source] = ScopedTable("source of commands")

    def register(self, command: Command) -> Effect:
        """Offer a command until the calling plugin unloads."""
        return self._commands.add(self.caller, command.name, command)

    def source(self, name: str, commands: Source) -> Effect:
        """Add commands that depend on the agent, such as its skills. They never hide a registered one."""
        return self._sources.add(self.caller, name, commands)

    async def of(self, agent: Agent) -> dict[str, Command]:
        """The agent's commands, by name."""
        sources = self._sources.seen_from(agent.ctx).values()
        found = {command.name: command for source in sources for command in await source(agent)}
        return dict(sorted((found | self._commands.seen_from(agent.ctx)).items()))

    async def run(self, agent: Agent, line: str) -> Outcome:
        """Run what the user typed. A line that is no command, such as one that starts with a path, is a prompt."""
        if (typed := _LINE.fullmatch(line.strip())) is None:
            return Outcome(prompt=line)
        commands, name = await self.of(agent), typed[1].lower()
        if name not in commands:
            advice = " If this is a message, start it with another word." if typed[2] else ""
            raise AgentError(f"There is no command /{name}.{suggest(name, commands)}{advice}", "UNKNOWN_COMMAND")
        return await commands[name].run(agent, typed[2] or "")
