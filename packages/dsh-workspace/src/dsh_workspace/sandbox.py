"""`ctx.sandbox`: the seam that confines a program by wrapping its command line."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass

from cordis import Service


@dataclass(frozen=True, slots=True)
class Confinement:
    """All that is not named here can be read and not written. Paths are real, and exist."""

    cwd: str
    temp: str
    """The private temp folder, which can be written."""
    writable: Sequence[str]
    read_only: Sequence[str]
    """Exceptions within `writable`. Neither they nor the folders above them can be moved."""
    hidden_folders: Sequence[str]
    hidden_files: Sequence[str]
    network: bool
    """Whether it shares the machine's network."""
    related: Sequence[str] = ()
    """Other parts of the workspace's repositories. They stay in sight, even if the temp folder covers them."""


class Sandbox(Service, ABC):
    """`ctx.sandbox`. A provider reaches the machine through `ctx.subprocess` alone, and so works wherever that does."""

    key = "sandbox"

    @abstractmethod
    async def problem(self, workspace: str) -> str | None:
        """Why it cannot confine anything on this machine, and what to do about that; `None` if it can."""

    @abstractmethod
    async def wrap(self, argv: Sequence[str], confinement: Confinement) -> list[str]:
        """A command line that runs `argv` confined, or not at all."""
