"""What the user has typed, in a file that only they can read."""

import logging
import os
from collections.abc import Iterable

from dsh_llm import home
from prompt_toolkit.history import FileHistory

logger = logging.getLogger("dsh.chat")

_MAX_ENTRY_CHARS = 20_000


class PrivateHistory(FileHistory):
    def __init__(self) -> None:
        super().__init__(home() / "history")

    def load_history_strings(self) -> Iterable[str]:
        try:
            return super().load_history_strings()
        except OSError as error:
            logger.warning("The history cannot be read: %s", error)
            return ()

    def store_string(self, string: str) -> None:
        if len(string) > _MAX_ENTRY_CHARS:
            return
        try:
            home().mkdir(0o700, parents=True, exist_ok=True)
            os.close(os.open(self.filename, os.O_CREAT | os.O_WRONLY, 0o600))
            super().store_string(string)
        except OSError as error:
            logger.warning("The history cannot be kept: %s", error)
