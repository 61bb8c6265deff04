"""The world that an agent works in: the `fs` seam, and the tools on top of it."""

from .boundary import Boundary
from .fs import FileSystem, Match, WorkspaceContext

__all__ = [
    "Boundary",
    "FileSystem",
    "Match",
    "WorkspaceContext",
]
