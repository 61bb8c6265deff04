"""The `bash` tool, and `job` for what it runs in the background."""

from dataclasses import dataclass, field
from itertools import count
from typing import Annotated
from weakref import WeakKeyDictionary

import anyio
from cordis import PluginConfig
from dsh_agent import Agent, ToolCall, ToolError, ToolResult
from pydantic import Field, PositiveInt

from ..context import WorkspaceContext
from ..shell import Access
from .job import Job
from .schema import Omittable
from .target import has_workspace

name = "tool-bash"
inject = ["tools", "shell"]

MAX_JOBS = 16

_RUN = 'shell=$(command -v bash) || shell=sh; exec "$shell" -c "$1" bash 2>&1'


class Config(PluginConfig):
    timeout_ms: PositiveInt = 120_000
    """For a command that names no limit of its own."""
    max_timeout_ms: PositiveInt = 600_000
    """The longest that one call waits."""


@dataclass(slots=True)
class _Jobs:
    by_id: dict[int, Job] = field(default_factory=dict)
    ids: "count[int]" = field(default_factory=lambda: count(1))


def apply(ctx: WorkspaceContext, config: Config) -> None:
    jobs_of: WeakKeyDictionary[Agent, _Jobs] = WeakKeyDictionary()

    async def bash(
        call: ToolCall,
        command: str,
        timeout_ms: Omittable[Annotated[int, Field(ge=1)]] = None,
        background: Omittable[bool] = None,
        sandbox_permissions: Omittable[Access] = None,
        justification: Omittable[str] = None,
    ) -> ToolResult | str:
        """Run a command in a fresh shell in the workspace. All that it starts ends with it; servers need background.
        To ask the user for more than the sandbox allows, give sandbox_permissions and justification.
        """
        jobs = jobs_of.setdefault(call.agent, _Jobs())
        if background and sum(not job.ended.is_set() for job in jobs.by_id.values()) >= MAX_JOBS:
            raise ToolError(f"{MAX_JOBS} jobs are running already. Stop one first.", "TOO_MANY_JOBS")
        argv = ["/bin/sh", "-c", _RUN, "sh", command]
        job = Job(
            await ctx.shell.start(call, argv, subject=command, access=sandbox_permissions, justification=justification)
        )
        if not background:
            await job.follow(min(timeout_ms or config.timeout_ms, config.max_timeout_ms) / 1000)
            return job.report()
        jobs.by_id[number := next(jobs.ids)] = job
        call.agent.ctx.spawn(job.follow, timeout_ms and timeout_ms / 1000)
        return f"Started job {number}."

    async def job(call: ToolCall, id: int, wait_ms: Omittable[int] = None, stop: Omittable[bool] = None) -> ToolResult:
        """Get a background job's new output, waiting up to wait_ms for its end, or stop it."""
        jobs = jobs_of.setdefault(call.agent, _Jobs()).by_id
        if id not in jobs:
            raise ToolError(f"There is no job {id}. Jobs: {', '.join(map(str, jobs)) or 'none'}.", "UNKNOWN_JOB")
        found = jobs[id]
        if stop:
            await found.command.aclose()
        with anyio.move_on_after(None if stop else min(wait_ms or 0, config.max_timeout_ms) / 1000):
            await found.ended.wait()
        if found.ended.is_set():
            del jobs[id]
        return found.report()

    ctx.tools.register(bash, when=has_workspace)
    ctx.tools.register(job, when=has_workspace)
