"""The chat's keys, beyond those of Emacs-style line editing."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from prompt_toolkit.filters import Condition, has_focus
from prompt_toolkit.key_binding import KeyBindings, KeyPressEvent
from prompt_toolkit.keys import Keys

if TYPE_CHECKING:
    from .screen import Screen

HELP = """\
  Enter            Send; while a turn runs, this steers it
  Alt-Enter        New line; so do Ctrl-J, and \\ before Enter
  @FILE            Attach a text file or an image
  Tab              Complete a command or a file
  Up, Ctrl-R       Earlier messages; search them
  Ctrl-O           Unfold reasoning or output, the newest first
  Ctrl-X Ctrl-E    Write the message in $EDITOR
  Ctrl-C           Stop the turn, or clear the input
  Ctrl-D           Leave"""

_AGAIN = "Press Ctrl-C again to leave."


def key_bindings(screen: Screen) -> KeyBindings:
    keys, buffer = KeyBindings(), screen.buffer
    typing = has_focus(buffer)

    @keys.add("enter", filter=typing)
    def enter(event: KeyPressEvent) -> None:
        menu = buffer.complete_state
        picked = menu and menu.current_completion
        if menu and not picked and len(menu.completions) == 1 and re.fullmatch(r"/[\w-]+", buffer.text):
            buffer.apply_completion(menu.completions[0])  # The one command that starts so.
        if picked and picked.text.startswith("@"):
            buffer.insert_text("" if picked.text.endswith("/") else " ")
            buffer.complete_state = None
        elif buffer.document.char_before_cursor == "\\" and buffer.cursor_position:
            buffer.delete_before_cursor()
            buffer.insert_text("\n")
        else:
            screen.enter()

    @keys.add("escape", "enter", filter=typing)
    @keys.add("c-j", filter=typing)
    def new_line(event: KeyPressEvent) -> None:
        buffer.insert_text("\n")

    @keys.add(Keys.BracketedPaste, filter=typing)
    def paste(event: KeyPressEvent) -> None:
        screen.pasted.append(event.data.replace("\r\n", "\n").replace("\r", "\n"))
        buffer.insert_text(screen.pasted[-1])

    @keys.add("c-c", filter=typing)
    @keys.add("<sigint>")
    async def interrupt(event: KeyPressEvent) -> None:  # Async, because anyio cancels only from within a task.
        if screen.stop():
            return
        if buffer.text:
            buffer.reset()
        elif screen.hint == _AGAIN:
            screen.interrupted = True
            screen.leave()
        else:
            screen.hint = _AGAIN

    @keys.add("c-d", filter=typing & Condition(lambda: not buffer.text))
    def leave(event: KeyPressEvent) -> None:
        screen.leave()

    @keys.add("c-o")
    def unfold(event: KeyPressEvent) -> None:
        screen.view.unfold()

    @keys.add("c-x", "c-e", filter=typing & Condition(lambda: screen.asking is None))
    def edit(event: KeyPressEvent) -> None:
        buffer.open_in_editor()

    @keys.add("c-z")
    def suspend(event: KeyPressEvent) -> None:
        event.app.suspend_to_background()

    return keys
