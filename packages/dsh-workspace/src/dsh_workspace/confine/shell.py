"""The `shell` provider: every command is confined, or approved by the user."""

import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple

import anyio
from cordis import Context, PluginConfig
from dsh_agent import Agent, ToolCall, ToolError, approve
from pydantic import SecretStr

from .. import git
from ..boundary import Boundary, within_any
from ..fs import FileSystem
from ..permissions import MODE_CHANGED, SANDBOX_MODES, Mode, Permissions, places_of
from ..sandbox import Sandbox
from ..shell import Access, Command, Shell
from ..subprocess import Process, Subprocess, TerminalSize
from .cell import Cell

_RIGHTS = ("read-only", "workspace-write", "repository-write", "network", "danger-full-access")
_WISHES = {
    "workspace-write": "write in the workspace",
    "repository-write": "write in the workspace, and in the repository {repository}, except its config and hooks",
    "network": "use the network, and write in the workspace",
    "danger-full-access": "run outside the sandbox, with all your rights",
}
_PLAIN_OUTPUT = {"NO_COLOR": "1", "TERM": "dumb", "PAGER": "cat", "GIT_PAGER": "cat", "GIT_TERMINAL_PROMPT": "0"}
_CACHES = {"UV_CACHE_DIR": "uv", "GOCACHE": "go-build", "npm_config_cache": "npm"}
"""These programs fail if they cannot write their cache, and the user's own must stay out of reach."""


class _Wish(NamedTuple):
    subject: str
    rights: str
    why: str | None
    repository: str | None


class GuardedShell(Shell):
    inject = (FileSystem, Subprocess, Permissions)

    class Config(PluginConfig):
        env: dict[str, SecretStr] = {}  # noqa: RUF012
        """Variables for every command, even if they look secret. The model can read them."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._env = {name: value.get_secret_value() for name, value in config.env.items()}
        self._running: dict[Command, tuple[Agent, Mode]] = {}
        ctx.on(MODE_CHANGED, self._end_overreaching)
        ctx.defer(lambda: self._end(list(self._running)))

    async def start(
        self,
        call: ToolCall,
        argv: Sequence[str],
        *,
        subject: str | None = None,
        env: Mapping[str, str] | None = None,
        pty: TerminalSize | None = None,
        access: Access | None = None,
        justification: str | None = None,
    ) -> Command:
        agent, permissions, subprocess = call.agent, self.ctx[Permissions], self.ctx[Subprocess]
        try:
            boundary, mode = await places_of(permissions).boundary(agent), permissions.mode(agent)
            sandbox = self.ctx.get(Sandbox)
            repository = await self._repository(boundary) if access == "repository-write" else None
            if access == "repository-write" and repository is None:
                access = "workspace-write"
            wish = _Wish(subject or shlex.join(argv), access or mode, justification, repository)
            rights = await _obtain(call, wish, mode, sandbox, boundary.root)
            temp, cell = await places_of(permissions).temp(agent), None
            if sandbox is not None and rights != "danger-full-access":
                if within_any(boundary.root, boundary.secrets):
                    raise ToolError("The workspace is in a folder that holds secrets. Choose another.", "FS_DENIED")
                cell = Cell(self.ctx[FileSystem], subprocess, sandbox, boundary)
                writable = [] if rights == "read-only" else [boundary.root, *filter(None, [repository])]
                argv = await cell.prepare(argv, temp, writable=writable, network=rights == "network")
            if _narrower(permissions.mode(agent), mode):
                raise ToolError("The sandbox mode has just changed. Try again.", "SANDBOX_DENIED")
            caches = {name: f"{temp}/.cache/{folder}" for name, folder in _CACHES.items() if cell}
            variables = {**_PLAIN_OUTPUT, **caches, "TMPDIR": temp, **self._env, **(env or {})}
            process = await subprocess.spawn(argv, cwd=boundary.root, env=variables, pty=pty)
        except (OSError, ValueError) as error:
            raise ToolError(f"The command cannot start: {error}.", "SPAWN_FAILED") from None

        def forget() -> None:
            del self._running[command]
            owned.release()

        command = _Command(process, cell, rights != mode, forget)
        owned = agent.ctx.defer(command.aclose)
        self._running[command] = agent, mode
        return command

    async def _repository(self, boundary: Boundary) -> str | None:
        found = await self.ctx[FileSystem].in_thread(lambda disk: git.repository_outside(disk, boundary.root))
        return None if found is None or boundary.hides(found) else found

    async def _end_overreaching(self) -> None:
        now = self.ctx[Permissions].mode
        await self._end([command for command, (agent, mode) in self._running.items() if _narrower(now(agent), mode)])

    async def _end(self, commands: list[Command]) -> None:
        async with anyio.create_task_group() as tasks:
            for command in commands:
                tasks.start_soon(command.aclose)


def _narrower(mode: Mode, other: Mode) -> bool:
    return SANDBOX_MODES.index(mode) < SANDBOX_MODES.index(other)


async def _obtain(call: ToolCall, wish: _Wish, mode: Mode, sandbox: Sandbox | None, root: str) -> str:
    """The rights that a command runs with, once the user has agreed to any beyond the mode."""
    rights = max(mode, wish.rights, key=_RIGHTS.index)
    problem = None
    if rights != "danger-full-access":
        problem = "no plugin provides one" if sandbox is None else await sandbox.problem(root)
    if problem is not None:
        rights, reason = (
            "danger-full-access",
            f"There is no sandbox, so this would run with all your rights: {problem}.",
        )
    elif rights == mode:
        return rights
    elif why := (wish.why or "").strip():
        reason = f"This command would {_WISHES[rights].format(repository=wish.repository)}. The model says: {why}"
    else:
        raise ToolError("To ask for more than the sandbox allows, give a `justification` too.", "INVALID_ARGS")
    key = f"{' '.join(filter(None, [call.name, rights, wish.repository]))}: {wish.subject}"
    await approve(call, reason=reason, subject=wish.subject, kind="command", key=key)
    return rights


class _Command(Command):
    def __init__(self, process: Process, cell: Cell | None, needs_approval: bool, forget: Callable[[], None]) -> None:
        self.stdin, self.stdout, self.stderr = process.stdin, process.stdout, process.stderr
        self.confined = cell is not None
        self.needs_approval = needs_approval
        self.notices = []
        self._process = process
        self._cell = cell
        self._forget = forget
        self._closed: anyio.Event | None = None

    async def wait(self) -> int:
        return await self._process.wait()

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._closed is not None:
                await self._closed.wait()
                return
            self._closed = anyio.Event()
            try:
                await self._process.aclose()
                if self._cell is not None:
                    self.notices = await self._cell.sweep()
            finally:
                self._forget()
                self._closed.set()
