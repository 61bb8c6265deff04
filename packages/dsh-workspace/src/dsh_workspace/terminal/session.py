"""A program on a terminal. Its output is drawn only while a call waits for it."""

from contextlib import suppress

import anyio

from ..shell import Command
from ..subprocess import TerminalSize
from .screen import Screen

SIZE = TerminalSize()
QUIET_SECONDS = 0.3

_UNDRAWN_BYTES = 1 << 16
_GONE = (OSError, anyio.BrokenResourceError, anyio.ClosedResourceError)


class Session:
    def __init__(self, command: Command, title: str) -> None:
        self.command = command
        self.title = title
        self.screen = Screen(*SIZE)
        self.ended = anyio.Event()
        self.status: int | None = None
        self.failure: str | None = None
        self._undrawn = bytearray()
        self._news = anyio.Event()
        self._drawing = anyio.Lock()

    async def follow(self) -> None:
        try:
            async with self.command:
                async for chunk in self.command.stdout:
                    self._undrawn += chunk
                    if len(self._undrawn) > _UNDRAWN_BYTES:
                        del self._undrawn[:-_UNDRAWN_BYTES]
                        self.screen.gap = True
                    self._news.set()
                self.status = await self.command.wait()
        except anyio.ClosedResourceError:
            pass
        except (OSError, anyio.BrokenResourceError) as error:
            self.failure = f"The terminal was cut off: {error}."
        finally:
            self.ended.set()
            self._news.set()

    async def exchange(self, keys: str, wanted: str | None, seconds: float) -> bool:
        """Type, then wait for the text, or else for output to come and pause. Returns whether that was in time."""
        async with self._drawing:
            with anyio.move_on_after(seconds) as limit:
                await self._type(keys.replace("\r\n", "\r").replace("\n", "\r"))
                heard = False
                while not self.ended.is_set():
                    self._news = anyio.Event()
                    heard |= await self._draw()
                    replies, self.screen.replies = self.screen.replies, ""
                    await self._type(replies)
                    if wanted and self._shows(wanted, keys):
                        # The rest of its line, or the prompt, is mostly just behind it.
                        wanted, heard = None, True
                        limit.deadline = min(limit.deadline, anyio.current_time() + QUIET_SECONDS)
                    with anyio.move_on_after(QUIET_SECONDS if heard and not wanted else None) as pause:
                        await self._news.wait()
                    if pause.cancelled_caught:
                        break
            await self._draw()
            return not wanted or self._shows(wanted, keys)

    def _shows(self, wanted: str, keys: str) -> bool:
        """Not counting the echo of what was typed, which a terminal may show twice and wrap."""
        lines = self.screen.unseen()
        text = "".join(line if len(line) == SIZE.columns else f"{line} \n" for line in lines)
        for typed in map(str.strip, keys.splitlines()):
            if wanted.strip() in typed:
                text = text.replace(typed, "", 1 if typed == wanted.strip() else -1)
        return wanted in text or wanted in "\n".join(line.rstrip() for line in text.split("\n"))

    async def _draw(self) -> bool:
        data, self._undrawn = bytes(self._undrawn), bytearray()
        if data:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self.screen.feed, data)
        return bool(data)

    async def _type(self, keys: str) -> None:
        if keys:
            with suppress(*_GONE):  # Its end is reported instead.
                await self.command.stdin.send(keys.encode("utf-8", "replace"))
