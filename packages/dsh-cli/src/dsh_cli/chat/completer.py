"""Completion of slash commands, their arguments, and `@file`."""

import re
from collections.abc import AsyncGenerator, Awaitable, Callable, Iterable, Sequence

import anyio
from prompt_toolkit.completion import CompleteEvent, Completer, Completion
from prompt_toolkit.document import Document

from ..safe_text import one_line, plain
from . import mentions

Choices = Sequence[tuple[str, str]]

_COMMAND = re.compile(r"/([\w-]*)(?: +(.*))?")


class ChatCompleter(Completer):
    def __init__(self, choices: Callable[[str | None], Awaitable[Choices]]) -> None:
        """`choices` gives a command's arguments, or for `None` the commands."""
        self._choices = choices
        self._known: dict[str | None, Choices] = {}
        self._files: list[str] | None = None

    def forget(self) -> None:
        """Lists are fetched once for each message, not for each key."""
        self._known, self._files = {}, None

    def get_completions(self, document: Document, complete_event: CompleteEvent) -> Iterable[Completion]:
        return ()

    async def get_completions_async(
        self, document: Document, complete_event: CompleteEvent
    ) -> AsyncGenerator[Completion, None]:
        before = document.text_before_cursor
        if typing := mentions.being_typed(before):
            if self._files is None:
                self._files = await anyio.to_thread.run_sync(mentions.index, abandon_on_cancel=True)
            for name in await anyio.to_thread.run_sync(mentions.offers, typing[0], self._files):
                yield Completion(mentions.as_mention(name), -typing[1], plain(name))
        elif found := _COMMAND.fullmatch(before):
            command, typed = (None, found[1]) if found[2] is None else (found[1], found[2])
            if command not in self._known:
                self._known[command] = await self._choices(command)
            for value, about in self._known.get(command, ()):
                if typed.lower() in f"{value} {about}".lower() if command else value.startswith(typed):
                    shown = plain(one_line(value if command else f"/{value}"))
                    yield Completion(plain(value), -len(typed), shown, plain(one_line(about, 80)))
