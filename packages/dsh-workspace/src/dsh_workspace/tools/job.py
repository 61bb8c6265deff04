"""A command that runs, and the ends of what it has printed."""

import signal
from contextlib import suppress

import anyio
from dsh_agent import ToolResult
from dsh_llm import TextBlock

from ..shell import Command

HEAD_BYTES = 8_000
TAIL_BYTES = 32_000

_DENIALS = (
    *("Read-only file system", "Operation not permitted", "Permission denied", "Device or resource busy"),
    *("Network is unreachable", "name resolution", "resolve host", "Connection refused", "EAI_AGAIN", "dns error"),
)
_HINT = "[It ran in the sandbox. If that is the cause and there is no other way, retry with sandbox_permissions.]"


class Job:
    def __init__(self, command: Command) -> None:
        self.command = command
        self.ended = anyio.Event()
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        self._status: int | None = None
        self._remarks: list[str] = []
        self._failure: str | None = None

    async def follow(self, seconds: float | None) -> None:
        """Keep the output until the command ends, or is ended."""
        command = self.command
        try:
            async with command:
                await command.stdin.aclose()
                with anyio.move_on_after(seconds) as limit, suppress(anyio.ClosedResourceError):
                    async for chunk in command.stdout:
                        self._keep(chunk)
                    self._status = await command.wait()
                    # The command's own errors are in its output, so this is from what was to start it.
                    if self._status and (said := await anext(command.stderr, b"")).startswith(b"bwrap: "):
                        self._failure = f"The sandbox failed: {said[:500].decode('utf-8', 'replace').strip()}"
            if limit.cancelled_caught:
                self._remarks.append(f"[Timed out after {seconds:g} s, and was ended.]")
            elif self._status is None:
                self._remarks.append("[Stopped.]")
        except (OSError, anyio.BrokenResourceError) as error:
            self._failure = f"The command was cut off, and may or may not have finished: {error}"
        finally:
            self._remarks += (f"[{notice}]" for notice in command.notices)
            self.ended.set()

    def _keep(self, chunk: bytes) -> None:
        room = HEAD_BYTES - len(self._head)
        self._head += chunk[:room]
        self._tail += chunk[room:]
        if (excess := len(self._tail) - TAIL_BYTES) > 0:
            del self._tail[:excess]
            self._dropped += excess

    def report(self) -> ToolResult:
        """What it has printed since the last report, and how it stands. Failing is not an error of the tool."""
        gap = f"\n[{self._dropped:,} bytes left out. To see all, redirect to a file.]\n" if self._dropped else ""
        output = (self._head + gap.encode() + self._tail).decode("utf-8", "replace").rstrip("\n")
        self._head, self._tail, self._dropped = bytearray(), bytearray(), 0
        lines, status = [output, *self._remarks], self._status
        if self._failure:
            return ToolResult.failed("\n".join(filter(None, [self._failure, *lines])), "COMMAND_FAILED")
        if not self.ended.is_set():
            lines.append("[Still running.]")
        elif status:
            lines.append(f"[Exit code {status}.]" if status > 0 else f"[Killed: {signal.strsignal(-status)}.]")
            if self.command.confined and any(denial in output for denial in _DENIALS):
                lines.append(_HINT)
        text = "\n".join(filter(None, lines)) or "[No output.]"
        return ToolResult((TextBlock(text),), meta={"exit_code": status})
