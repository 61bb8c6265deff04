"""From the path that a model gave to one that it may use."""

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

from dsh_agent import Agent, ToolCall, ToolError

from ..boundary import Boundary
from ..fs import FileSystem, Kind


def has_workspace(agent: Agent) -> bool:
    return agent.workspace is not None


@dataclass(frozen=True, slots=True)
class Target:
    path: str
    kind: Kind
    boundary: Boundary


@asynccontextmanager
async def target(fs: FileSystem, call: ToolCall, given: str) -> AsyncIterator[Target]:
    """Resolve and check a path. Errors of the file system inside the block are worded for the model."""
    if call.agent.workspace is None:
        raise ToolError("This agent has no workspace.", "FS_DENIED")
    try:
        boundary = await fs.boundary(call.agent.workspace)
        path = await fs.resolve(given, boundary.root)
        if refusal := boundary.refusal(path):
            raise ToolError(f"{given} {refusal}.", "FS_DENIED")
        kind = await fs.kind(path)
        if kind == "other":
            raise ToolError(f"{given} is not a regular file or a folder.", "FS_ERROR")
        yield Target(path, kind, boundary)
    except FileNotFoundError:
        raise ToolError(f"{given} does not exist. Use glob to find files.", "FS_NOT_FOUND") from None
    except OSError as error:
        raise ToolError(f"Cannot read {given}: {error.strerror or error}.", "FS_ERROR") from None
    except ValueError as error:
        raise ToolError(f"The arguments are not valid: {error}.", "INVALID_ARGS") from None
