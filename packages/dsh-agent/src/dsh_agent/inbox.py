"""Messages that wait for a turn or a step to take them."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TypeAlias

import anyio
from dsh_llm import ImageBlock, Message, TextBlock

from .errors import AgentError
from .session.session import Session

Prompt: TypeAlias = str | ImageBlock | TextBlock
"""One part of a message to an agent."""


@dataclass(slots=True)
class Letter:
    message: Message
    source: str | None = None
    """The plugin that wrote it; `None` for a person."""
    wakes: bool = True
    queued: int | None = None
    """The `seq` of the "user/queued" that keeps it safe while it waits."""

    @classmethod
    def of(cls, prompt: Sequence[Prompt], source: str | None = None, *, wakes: bool = True) -> "Letter":
        message = Message.user(*prompt)
        if not any(block.type != "text" or block.text.strip() for block in message.content):
            raise AgentError("The prompt is empty.", "EMPTY_PROMPT")
        return cls(message, source, wakes)


class Inbox:
    """What a person sends during a turn is logged at once, so that not even a crash loses it."""

    def __init__(self, session: Session) -> None:
        self._session = session
        self._letters: list[Letter] = []

    @property
    def wakes(self) -> bool:
        """Whether something waits that the model must answer."""
        return any(letter.wakes for letter in self._letters)

    def post(self, letter: Letter) -> None:
        self._letters.append(letter)
        self.keep(letter, "step")

    def keep(self, letter: Letter, target: str) -> None:
        session = self._session
        if letter.source is None and session.is_writing and session.transcript.in_turn:
            letter.queued = session.append_message("user/queued", letter.message, target=target).seq

    async def drop(self, letter: Letter) -> None:
        """Log that a queued message was cancelled, or the next turn would rescue it."""
        session = self._session
        if letter.queued in session.transcript.queued:
            with anyio.CancelScope(shield=True), suppress(AgentError):
                async with session.writing():
                    session.append("user/dropped", queued=letter.queued)

    def quieten(self) -> None:
        """What steered a turn that never began becomes context, which goes before the next prompt."""
        for letter in self._letters:
            letter.wakes = False

    def take_waking(self) -> list[Letter]:
        taken = [letter for letter in self._letters if letter.wakes]
        self._letters = [letter for letter in self._letters if not letter.wakes]
        return taken

    def deliver(self) -> None:
        """Move all that waits for the next step into the history."""
        while self._letters:
            self.log(self._letters.pop(0))

    def log(self, letter: Letter) -> None:
        if not letter.message.content:
            return
        facts = {"source": letter.source, "queued": letter.queued}
        self._session.append_message(
            "user/message", letter.message, **{k: v for k, v in facts.items() if v is not None}
        )

    def rescue(self, spoken_for: Sequence[Letter]) -> None:
        """Put in the history what was queued for a process that is gone."""
        owned = {letter.queued for letter in (*spoken_for, *self._letters)}
        for seq, message in list(self._session.transcript.queued.items()):
            if seq not in owned:
                self.log(Letter(message, queued=seq))
