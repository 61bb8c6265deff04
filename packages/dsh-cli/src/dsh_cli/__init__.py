"""The `dsh` command, and what a command in another package needs to behave like the built-in ones."""

from .errors import CommandError
from .options import boot_options, sandbox_option
from .runner import run_command
from .safe_text import note, plain

__all__ = ["CommandError", "boot_options", "note", "plain", "run_command", "sandbox_option"]
