"""What all commands that start the harness share: their options, error lines and exit status."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable
from typing import IO, Any, TypeVar

import click

from .completing import profiles
from .terminal import note

F = TypeVar("F", bound=Callable[..., Any])

_SANDBOX_MODES = ("read-only", "workspace-write", "danger-full-access")  # Importing them would slow `--help`.

_USAGE_CODES = {
    *("NO_MODEL", "NO_ADAPTER", "UNKNOWN_MODEL", "MISSING_CREDENTIAL", "INVALID_CREDENTIAL", "INVALID_ENDPOINT"),
    *("UNSUPPORTED", "SESSION_NOT_FOUND", "EMPTY_PROMPT", "INVALID_WORKSPACE", "INVALID_CONFIG", "NO_SERVICE"),
    *("INVALID_TURN", "INVALID_TITLE", "INVALID_QUERY", "INVALID_SESSION_ID", "UNKNOWN_PRICE", "UNKNOWN_COMMAND"),
    *("INVALID_TASKS", "INVALID_RESULTS", "BATCH_BUSY"),
}


class CommandError(click.ClickException):
    """Ends a command with a message and no traceback: status 1 if it failed, 2 for bad usage or config."""

    def __init__(self, message: str, status: int = 1) -> None:
        super().__init__(message)
        self.exit_code = status  # type: ignore[misc]

    def show(self, file: IO[Any] | None = None) -> None:
        for line in self.message.splitlines():
            note(f"dsh: {line}")


def boot_options(command: F, default: str = "headless") -> F:
    """Add `--patch` and `--profile`, which arrive as `patches` and `profile`.

    For another default profile, decorate with `partial(boot_options, default="web")`.
    """
    patch = click.option(
        "--patch",
        "patches",
        type=click.Path(readable=False),
        metavar="FILE",
        multiple=True,
        help="Apply a patch file; repeatable.",
    )
    profile = click.option(
        "--profile",
        metavar="NAME",
        default=default,
        show_default=True,
        shell_complete=profiles,
        help="What to start.",
    )
    return patch(profile(command))


def sandbox_option(command: F) -> F:
    """Add `--sandbox`, which arrives as `sandbox`. Give it to `dsh_base.set_sandbox` with each agent."""
    option = click.option(
        "--sandbox",
        type=click.Choice(_SANDBOX_MODES),
        metavar="MODE",
        help="What tools may do without asking: read-only, workspace-write (the default) or danger-full-access.",
    )
    return option(command)


def run_command(work: Callable[[], Awaitable[None]]) -> None:
    """Run a command's body. Ctrl-C and SIGTERM cancel it, so that it ends in good order."""
    import asyncio

    async def cancellable() -> None:
        task, loop = asyncio.current_task(), asyncio.get_running_loop()
        if task is not None and sys.platform != "win32":
            # Through the loop, so that any signal, Ctrl-C too, wakes it: Python's own handlers wait until it wakes.
            loop.add_signal_handler(signal.SIGTERM, task.cancel)
        await work()

    debug = os.environ.get("DSH_DEBUG") == "1"
    _log_to_stderr(debug=debug)
    try:
        asyncio.run(cancellable())
    except KeyboardInterrupt:
        sys.exit(128 + signal.SIGINT)
    except asyncio.CancelledError:
        sys.exit(128 + signal.SIGTERM)
    except (click.ClickException, BrokenPipeError):
        raise
    except Exception as error:
        if debug:
            raise
        raise as_command_error(error) from None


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


def _log_to_stderr(*, debug: bool) -> None:
    import logging

    class Lines(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(f"dsh: {self.format(record) if debug else record.getMessage()}")

    logging.getLogger().addHandler(Lines())
    for name in ("dsh", "cordis"):
        logging.getLogger(name).setLevel(logging.DEBUG if debug else logging.WARNING)
