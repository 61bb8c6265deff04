"""A failure as a line on stderr and an exit status."""

from typing import IO, Any

import click

from .safe_text import note

_USAGE_CODES = {
    *("NO_MODEL", "NO_ADAPTER", "UNKNOWN_MODEL", "MISSING_CREDENTIAL", "INVALID_CREDENTIAL", "INVALID_ENDPOINT"),
    *("UNSUPPORTED", "SESSION_NOT_FOUND", "EMPTY_PROMPT", "INVALID_WORKSPACE", "INVALID_CONFIG", "NO_SERVICE"),
    *("INVALID_TURN", "INVALID_TITLE", "INVALID_QUERY", "INVALID_SESSION_ID", "UNKNOWN_PRICE", "UNKNOWN_COMMAND"),
    *("INVALID_COMMAND", "INVALID_TASKS", "INVALID_RESULTS", "BATCH_BUSY"),
}


class CommandError(click.ClickException):
    """Ends a command with a message and no traceback: status 1 if it failed, 2 for bad usage or config."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.exit_code = status  # type: ignore[misc]

    def show(self, file: IO[Any] | None = None) -> None:
        for line in self.message.splitlines():
            note(f"dsh: {line}")


def as_command_error(error: Exception) -> CommandError:
    from cordis import CordisError, explain
    from dsh_agent import AgentError
    from dsh_llm import LlmError

    if isinstance(error, CommandError):
        return error
    if isinstance(error, LlmError | AgentError | CordisError):
        message = str(error.failure if isinstance(error, LlmError) else error)
        return CommandError(message, 2 if error.code in _USAGE_CODES else 1)
    return CommandError(f"{explain(error)} (set DSH_DEBUG=1 to see where)")
