"""Give the model the user's and the project's AGENTS.md."""

from collections.abc import Iterable
from contextlib import suppress
from posixpath import dirname, join
from weakref import WeakKeyDictionary

import anyio
from dsh_agent import Agent
from dsh_llm import home

from . import git
from .boundary import Boundary, lineage, within
from .context import WorkspaceContext
from .fs import Disk
from .permissions import places_of
from .tools.files import FILE_USED

name = "instructions"
inject = ["system_prompt", "fs", "permissions"]

NAMES = ("AGENTS.md", "CLAUDE.md", "AGENTS.local.md", "CLAUDE.local.md")
MAX_BYTES = 65_536

Files = list[tuple[str, bytes]]


def apply(ctx: WorkspaceContext) -> None:
    # Folders below the workspace in which a file was used. They join the note, so that compaction keeps them.
    visited: WeakKeyDictionary[Agent, set[str]] = WeakKeyDictionary()

    async def note(agent: Agent) -> str | None:
        if agent.workspace is None:
            return None
        boundary, files = await places_of(ctx.permissions).boundary(agent), []
        with suppress(OSError):
            files.append((str(own := home() / "AGENTS.md"), await anyio.Path(own).read_bytes()))
        below = sorted(visited.get(agent, ()))

        def load(disk: Disk) -> Files:
            above = lineage(boundary.root, git.top_level(disk, boundary.root) or boundary.root)
            return _load(disk, boundary, above[0], [*above, *below])

        return _render(files + await ctx.fs.in_thread(load))

    async def discover(agent: Agent, path: str) -> None:
        boundary, seen = await places_of(ctx.permissions).boundary(agent), visited.setdefault(agent, set())
        if folders := [folder for folder in lineage(dirname(path), boundary.root)[1:] if folder not in seen]:
            seen.update(folders)
            if text := _render(await ctx.fs.in_thread(lambda disk: _load(disk, boundary, boundary.root, folders))):
                agent.inject(text, source=name)

    ctx.system_prompt.note(name, note)
    ctx.on(FILE_USED, discover)


def _load(disk: Disk, boundary: Boundary, top: str, folders: Iterable[str]) -> Files:
    files: Files = []
    for folder in folders:
        siblings: dict[bytes, str] = {}
        for path in (join(folder, name) for name in NAMES):
            with suppress(OSError):
                # A cloned project could link this name to any of the user's files.
                if disk.kind(path) and within(real := disk.resolve(path, "/"), top) and not boundary.hides(real):
                    siblings.setdefault(disk.read(real, 0, MAX_BYTES + 1), boundary.show(path))
        files += ((path, data) for data, path in siblings.items())
    return files


def _render(files: Files) -> str | None:
    """What does not fit is dropped from the broadest file on, and the model is told."""
    parts, room = [], MAX_BYTES
    for path, data in reversed(files):
        text = data[:room].decode("utf-8-sig", "replace").replace("\r\n", "\n").strip()
        if b"\0" in data:
            text = "(This file is not UTF-8 text. Tell the user.)"
        elif len(data) > room:
            text += "\n(The rest is left out for length.)"
        room = max(0, room - len(data))
        if text:
            body = f"From {path}:\n{text}".replace("</instructions", "<\\/instructions")
            parts.append(f"<instructions>\n{body}\n</instructions>")
    if not parts:
        return None
    return "\n".join(["Follow these instructions. Where they differ, the later ones win.", *reversed(parts)])
