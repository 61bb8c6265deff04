"""The `terminal` tool."""

from __future__ import annotations

import json
from dataclasses import dataclass, field
from typing import TYPE_CHECKING
from weakref import WeakKeyDictionary

from dsh_agent import Agent, ToolCall, ToolError, ToolResult, approve
from dsh_llm import TextBlock

from ..context import WorkspaceContext
from ..shell import Access
from ..tools.schema import Omittable

if TYPE_CHECKING:
    from .session import Session

name = "tool-terminal"
inject = ["tools", "shell"]

MAX_TERMINALS = 8
WAIT_MS = 10_000
MAX_WAIT_MS = 600_000

_RUN = 'shell=$(command -v bash) || shell=sh; exec "$shell" -c "$1" bash'
# The Linux console is what the screen emulates. Python's line editor redraws at each key, and indents by itself.
_ENV = {"TERM": "linux", "PYTHON_BASIC_REPL": "1"}


@dataclass(slots=True)
class _Terminals:
    by_id: dict[int, Session] = field(default_factory=dict)
    last: int = 0


def apply(ctx: WorkspaceContext) -> None:
    terminals_of: WeakKeyDictionary[Agent, _Terminals] = WeakKeyDictionary()

    async def terminal(
        call: ToolCall,
        command: Omittable[str] = None,
        id: Omittable[int] = None,
        input: Omittable[str] = None,
        wait_for: Omittable[str] = None,
        timeout_ms: Omittable[int] = None,
        close: Omittable[bool] = None,
        sandbox_permissions: Omittable[Access] = None,
        justification: Omittable[str] = None,
    ) -> ToolResult:
        """Start an interactive command, or type input into terminal id (\\n is Enter, \\u0003 Ctrl-C). \
Returns the screen once it is quiet or shows wait_for."""
        terminals = terminals_of.setdefault(call.agent, _Terminals())
        if command:
            if id in terminals.by_id:
                raise ToolError(f"To type into terminal {id}, give `input` and no `command`.", "INVALID_ARGS")
            id = await start(call, terminals, command, sandbox_permissions, justification)
        elif sandbox_permissions:
            raise ToolError("A terminal keeps the rights that it started with. Start another.", "INVALID_ARGS")
        elif id is None and len(terminals.by_id) == 1:
            [id] = terminals.by_id
        if id is None or id not in terminals.by_id:
            known = ", ".join(map(str, terminals.by_id)) or "none"
            raise ToolError(f"Give a `command`, or the `id` of a terminal (open: {known}).", "UNKNOWN_TERMINAL")
        session, in_time = terminals.by_id[id], True
        if input and session.command.needs_approval and not session.ended.is_set():
            keys = json.dumps(input, ensure_ascii=False)
            reason = f"This would be typed into `{session.title}`, which runs with more rights than the sandbox gives."
            await approve(call, reason=reason, subject=keys, key=f"type {keys} into {session.title}")
        if command or input or wait_for or not close:
            seconds = min(max(timeout_ms or WAIT_MS, 1), MAX_WAIT_MS) / 1000
            in_time = await session.exchange(input or "", wait_for, seconds)
        if close:
            await session.command.aclose()
            await session.ended.wait()
            await session.exchange("", None, 0)
        if session.ended.is_set():
            del terminals.by_id[id]
        return _report(session, id, in_time)

    async def start(call: ToolCall, terminals: _Terminals, command: str, access: Access | None, why: str | None) -> int:
        from .session import SIZE, Session  # The emulator is loaded only by turns that use it.

        if sum(not session.ended.is_set() for session in terminals.by_id.values()) >= MAX_TERMINALS:
            raise ToolError(f"{MAX_TERMINALS} terminals are open already. Close one first.", "TOO_MANY_TERMINALS")
        argv = ["/bin/sh", "-c", _RUN, "sh", command]
        started = await ctx.shell.start(
            call, argv, subject=command, env=_ENV, pty=SIZE, access=access, justification=why
        )
        terminals.last += 1
        session = terminals.by_id[terminals.last] = Session(started, command)
        call.agent.ctx.spawn(session.follow)
        return terminals.last

    # It runs any command, so whoever turns bash off means this too.
    ctx.tools.register(terminal, when=lambda agent: ctx.tools.has(agent, "bash"))


def _report(session: Session, id: int, in_time: bool) -> ToolResult:
    lines = [session.screen.report(), *(f"[{notice}]" for notice in session.command.notices)]
    if session.failure:
        return ToolResult.failed("\n".join([session.failure, *lines]), "COMMAND_FAILED")
    if not in_time:
        lines.append("[The text of wait_for has not appeared.]")
    if not session.ended.is_set():
        lines.append(f"[Terminal {id} is open.]")
    elif session.status is None:
        lines.append(f"[Terminal {id} was closed.]")
    else:
        lines.append(f"[Terminal {id} ended with exit code {session.status}.]")
    return ToolResult((TextBlock("\n".join(lines)),), meta={"exit_code": session.status})
