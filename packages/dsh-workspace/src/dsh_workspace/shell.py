"""`ctx.shell`: the seam through which a tool starts what a model asked for, confined or else approved."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Literal

from cordis import Service
from dsh_agent import ToolCall

from .subprocess import Process, TerminalSize

Access = Literal["workspace-write", "repository-write", "network", "danger-full-access"]
"""What a call can ask for beyond its agent's mode. Each includes "workspace-write".

"repository-write" adds git's data where that lies outside the workspace, but not its config or hooks.
"""


class Command(Process):
    """A process that an agent started. It is closed with that agent, or when the agent's mode narrows."""

    confined: bool
    """It runs in the sandbox."""
    needs_approval: bool
    """It runs with more rights than the mode gives. If it takes commands as input, each needs approval too."""
    notices: list[str]
    """For the model, once it is closed: what was undone of the things that it left behind."""


class Shell(Service, ABC):
    """`ctx.shell`: it starts what a model asked for, confined or else approved."""

    key = "shell"

    @abstractmethod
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
        """Start a program in the agent's workspace, under its mode. Any task may use and close the result.

        The user is asked first, and shown `subject` or else `argv`, if `access` is more than the mode
        gives or if no sandbox works. A refusal, like any failure to start, is a `ToolError`.
        """
