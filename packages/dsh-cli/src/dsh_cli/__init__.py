"""The `dsh` command, and what a command in another package needs to behave like the built-in ones."""

from .running import CommandError, boot_options, run_command, sandbox_option
from .terminal import note, plain

__all__ = ["CommandError", "boot_options", "note", "plain", "run_command", "sandbox_option"]
