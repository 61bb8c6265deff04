"""The terminal: finished rows scroll away above a live area, the input and a status line."""

import asyncio
import io
import sys
import time
from collections.abc import Callable
from contextlib import redirect_stderr, redirect_stdout
from dataclasses import dataclass
from typing import TextIO, cast

import anyio
from dsh_llm import well_formed
from prompt_toolkit import ANSI, Application
from prompt_toolkit.buffer import Buffer
from prompt_toolkit.completion import Completer
from prompt_toolkit.document import Document
from prompt_toolkit.filters import Condition
from prompt_toolkit.history import InMemoryHistory
from prompt_toolkit.layout import AnyContainer, ConditionalContainer, HSplit, Layout, VerticalAlign, Window
from prompt_toolkit.layout.controls import BufferControl, FormattedTextControl
from prompt_toolkit.layout.menus import CompletionsMenu
from prompt_toolkit.layout.processors import ConditionalProcessor, PasswordProcessor
from prompt_toolkit.output import create_output
from prompt_toolkit.output.vt100 import Vt100_Output
from prompt_toolkit.styles import Style
from prompt_toolkit.widgets import SearchToolbar
from rich.text import Text

from ..safe_text import plain
from .history import PrivateHistory
from .key_bindings import key_bindings
from .paint import ansi, labelled, text, wrap
from .plugin import Chat
from .view import View

FRAME_SECONDS = 0.05
PAUSE_SECONDS = 1.5

_STYLE = {
    "mark": "ansiblue bold",
    "asking": "ansiyellow bold",
    "quiet": "ansibrightblack",
    "completion-menu": "bg:default fg:default",
    "completion-menu.completion.current": "bg:default fg:default reverse",
    "completion-menu.meta.completion": "bg:default fg:ansibrightblack",
    "completion-menu.meta.completion.current": "bg:default fg:default",
    "scrollbar.background": "bg:default",
    "scrollbar.button": "bg:ansibrightblack",
}


@dataclass(frozen=True, slots=True)
class _Ask:
    prompt: str
    secret: bool
    answer: asyncio.Future[str]


class Screen:
    def __init__(
        self,
        config: Callable[[], Chat.Config],
        completer: Completer,
        status: Callable[[], str],
        submit: Callable[[str, list[str]], None],
        stop: Callable[[], bool],
    ) -> None:
        """`submit` gets a message and the parts of it that were pasted. `stop` returns whether anything ran."""
        self.output = create_output(sys.stdout)
        if isinstance(self.output, Vt100_Output):
            self.output.enable_cpr = False  # Asking for the cursor's row after each print would only add waits.
        self.view = View(lambda: self.width, config)
        self.stop = stop
        self.hint = ""
        self.interrupted = False
        self.pasted: list[str] = []
        self.asking: _Ask | None = None
        self._status = status
        self._submit = submit
        self._stray = _Stray(self.refresh)
        self._floor = anyio.Lock()
        self._typed_at = 0.0
        self._due: list[Text] = []
        free = Condition(lambda: self.asking is None)
        self.buffer = Buffer(
            completer=completer,
            history=PrivateHistory() if config().history else InMemoryHistory(),
            complete_while_typing=free,
            on_text_changed=self._on_typing,
            tempfile_suffix=".md",
        )
        self.app: Application[None] = Application(
            self._layout(),
            Style.from_dict(_STYLE),
            key_bindings=key_bindings(self),
            output=self.output,
            erase_when_done=True,
            min_redraw_interval=FRAME_SECONDS,
            before_render=self._print_above,
        )

    @property
    def width(self) -> int:
        return self.output.get_size().columns

    async def run(self) -> None:
        """Until the user leaves. What plugins print or log meanwhile goes above the input too."""
        stray = cast(TextIO, self._stray)
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(self._animate)
            try:
                with redirect_stdout(stray), redirect_stderr(stray):
                    await self.app.run_async(set_exception_handler=False)
            except EOFError:
                pass  # The terminal has gone.
            finally:
                tasks.cancel_scope.cancel()

    def refresh(self) -> None:
        self.app.invalidate()

    def leave(self) -> None:
        if self.app.is_running and not self.app.is_done:
            self.app.exit()

    def flush(self) -> None:
        """Print what is left, once the input is gone."""
        self.output.write_raw(ansi(self._due + self._finished_rows()))
        self.output.flush()

    async def ask(self, rows: Callable[[], list[Text]], prompt: str, *, secret: bool = False) -> str:
        """One answer, which stays out of the history. A message that is half typed is set aside meanwhile."""
        async with self._floor:
            # Or the end of a sentence that was meant for the model would be taken for the answer.
            while self.buffer.text and time.monotonic() - self._typed_at < PAUSE_SECONDS:  # noqa: ASYNC110
                await anyio.sleep(FRAME_SECONDS)
            draft = self.buffer.document
            self.buffer.reset()
            self.view.print(rows())
            self._due += self._finished_rows()
            self.asking = _Ask(prompt, secret, asyncio.get_running_loop().create_future())
            self.refresh()
            try:
                answer = await self.asking.answer
            finally:
                self.asking = None
                self.buffer.reset(draft)
                self.refresh()
        if not secret:
            self.view.print(labelled("> ", answer, self.width, "bold yellow"), gap=False)
        return answer

    def restore(self, message: str, pasted: list[str]) -> None:
        """Give back a message that could not be sent."""
        if not self.buffer.text and self.asking is None:
            self.buffer.reset(Document(message))
            self.pasted = pasted

    def enter(self) -> None:
        typed = well_formed(self.buffer.text)
        if not typed.strip():
            return
        if self.asking is None:
            # After /key, a careless user may have put the key itself.
            if not typed.lower().startswith((" ", "/key ")) and self.buffer.history.get_strings()[-1:] != [typed]:
                self.buffer.history.append_string(typed)
            pasted, self.pasted = self.pasted, []
            self._submit(typed, pasted)
        elif not self.asking.answer.done():
            self.asking.answer.set_result(typed)
        self.buffer.reset()

    def _on_typing(self, buffer: Buffer) -> None:
        self.hint, self._typed_at = "", time.monotonic()

    async def _animate(self) -> None:
        while True:
            await anyio.sleep(0.125)
            if self.view.is_busy and self.asking is None:
                self.refresh()

    def _finished_rows(self) -> list[Text]:
        for line in self._stray.take():
            self.view.print(wrap(text(line, "dim"), self.width), gap=False)
        return self.view.take()

    def _print_above(self, app: Application[None]) -> None:
        # Nothing comes between a request and its answer: it could push the request away, or pose as it.
        rows, self._due = self._due + ([] if self.asking else self._finished_rows()), []
        if rows:
            app.renderer.erase(leave_alternate_screen=False)
            self.output.write_raw(ansi(rows))

    def _live(self) -> ANSI:
        size = self.output.get_size()
        if self.asking is not None:
            rows = wrap(text(self.asking.prompt, "yellow"), size.columns)
        else:
            room = size.rows - 3 - min(self.buffer.document.line_count, size.rows // 2)
            rows = [*self.view.live(), Text()][-max(room, 1) :]
        return ANSI(ansi(rows).removesuffix("\n").replace("\t", "    "))

    def _layout(self) -> Layout:
        search = SearchToolbar()
        secret = Condition(lambda: self.asking is not None and self.asking.secret)
        entry = Window(
            BufferControl(
                self.buffer,
                [ConditionalProcessor(PasswordProcessor(), secret)],
                search_buffer_control=search.control,
                preview_search=True,
            ),
            wrap_lines=True,
            dont_extend_height=True,
            get_line_prefix=lambda line, wraps: [
                ("class:asking" if self.asking else "class:mark", "  " if line or wraps else "> ")
            ],
        )
        status = FormattedTextControl(lambda: f"  {plain(self.hint or self._status())}")
        parts: list[AnyContainer] = [
            Window(FormattedTextControl(self._live), dont_extend_height=True),
            entry,
            search,
            CompletionsMenu(max_height=8),
            ConditionalContainer(
                Window(status, height=1, style="class:quiet"), Condition(lambda: not self.buffer.complete_state)
            ),
        ]
        return Layout(HSplit(parts, align=VerticalAlign.TOP), entry)


class _Stray(io.TextIOBase):
    """Stands in for stdout and stderr. Any thread may write."""

    def __init__(self, notify: Callable[[], None]) -> None:
        self._notify = notify
        self._pieces: list[str] = []
        self._unfinished = ""

    def write(self, piece: str) -> int:
        self._pieces.append(piece)
        self._notify()
        return len(piece)

    def take(self) -> list[str]:
        count = len(self._pieces)
        *lines, self._unfinished = "".join([self._unfinished, *self._pieces[:count]]).split("\n")
        del self._pieces[:count]
        return lines
