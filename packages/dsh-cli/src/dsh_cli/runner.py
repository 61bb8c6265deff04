"""Run a command's async body, with dsh's signals, logging and error lines."""

import os
import signal
import sys
from collections.abc import Awaitable, Callable

import click

from .errors import as_command_error
from .safe_text import note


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


def _log_to_stderr(*, debug: bool) -> None:
    import logging

    class Lines(logging.Handler):
        def emit(self, record: logging.LogRecord) -> None:
            note(f"dsh: {self.format(record) if debug else record.getMessage()}")

    logging.getLogger().addHandler(Lines())
    for name in ("dsh", "cordis"):
        logging.getLogger(name).setLevel(logging.DEBUG if debug else logging.WARNING)
