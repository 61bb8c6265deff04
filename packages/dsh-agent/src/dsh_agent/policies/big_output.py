"""Keep an oversized tool result in a file, and show the model its head and tail."""

import re
import secrets
import shutil
from collections.abc import Awaitable
from dataclasses import replace
from pathlib import Path
from typing import Annotated

import anyio
from cordis import Next, PluginConfig
from dsh_llm import TextBlock, home
from pydantic import Field

from ..agent import Agent
from ..context import ToolsContext
from ..errors import ToolError
from ..session.service import SESSION_DELETED, SESSION_FORKED
from ..tools.service import TOOL_EXECUTE
from ..tools.tool import ToolCall, ToolResult

name = "tool-output"
inject = ["tools"]

_ROOM_FOR_NOTICE = 400


class Config(PluginConfig):
    max_bytes: Annotated[int, Field(ge=1000)] = 50_000
    """The most text that one result puts in the history."""


def _folder(session_id: str) -> Path:
    return home() / "outputs" / session_id


def _keep(folder: Path, data: bytes) -> Path:
    for level in (folder.parent, folder):
        level.mkdir(mode=0o700, parents=True, exist_ok=True)
    path = folder / f"{secrets.token_hex(6)}.txt"
    path.touch(0o600, exist_ok=False)
    path.write_bytes(data)
    return path


def _text(data: bytes) -> str:
    return data.decode("utf-8", "ignore")  # A cut can fall inside a character.


def _has_kept(agent: Agent) -> bool:
    return "tool/output" in agent.session.transcript.latest


def apply(ctx: ToolsContext, config: Config) -> None:
    page = config.max_bytes - _ROOM_FOR_NOTICE

    async def cap(call: ToolCall, next: Next[Awaitable[ToolResult]]) -> ToolResult:
        result = await next()
        data = "\n".join([block.text for block in result.content if block.type == "text"]).encode()
        if len(data) <= config.max_bytes:
            return result
        try:
            path = await anyio.to_thread.run_sync(_keep, _folder(call.agent.session.id), data)
        except OSError:
            return result  # Too much is better than losing it.
        call.agent.session.append("tool/output", call_id=call.id, path=str(path), size=len(data))
        head, tail = _text(data[: page * 2 // 3]), _text(data[-(page // 3) :])
        notice = (
            f"[The middle of this output is left out. All {len(data):,} bytes are kept in the file {path.name}: "
            f'read on with read_output(file="{path.name}", offset={len(head.encode())}).]'
        )
        images = [block for block in result.content if block.type == "image"]
        return replace(result, content=(TextBlock(f"{head}\n\n{notice}\n\n{tail}"), *images))

    def read_output(call: ToolCall, file: str, offset: Annotated[int, Field(ge=0, le=1 << 60)] = 0) -> str:
        """Read on in a tool's output that was too long to show, from a byte offset."""
        path = _folder(call.agent.session.id) / file
        if not re.fullmatch(r"\w{1,32}\.txt", file) or not path.is_file():
            raise ToolError(f"No output is kept under the name {file!r}.", "NOT_FOUND")
        with path.open("rb") as kept:
            kept.seek(offset)
            data = kept.read(page + 4)
        if len(data) <= page:
            return _text(data) or "[The output ends before this offset.]"
        end = next((end for end in range(page, 0, -1) if data[end] & 0xC0 != 0x80), page)
        return f"{_text(data[:end])}\n\n[There is more: read on with offset={offset + end}.]"

    async def copy(source: str, fork: str) -> None:
        if await anyio.Path(_folder(source)).is_dir():
            await anyio.to_thread.run_sync(shutil.copytree, _folder(source), _folder(fork))

    async def delete(session_id: str) -> None:
        if await anyio.Path(_folder(session_id)).is_dir():
            await anyio.to_thread.run_sync(shutil.rmtree, _folder(session_id))

    ctx.on(TOOL_EXECUTE, cap, prepend=True)
    ctx.on(SESSION_FORKED, copy)
    ctx.on(SESSION_DELETED, delete)
    ctx.tools.register(read_output, when=_has_kept, parallel=True)
