"""The `lsp` tool."""

from __future__ import annotations

from dataclasses import dataclass
from importlib import import_module
from posixpath import basename, splitext
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

import anyio
from cordis import PluginConfig
from dsh_agent import Agent, ToolCall, ToolError
from pydantic import Field, PositiveInt

from ..context import WorkspaceContext
from ..permissions import places_of
from ..tools.schema import Omittable
from ..tools.target import has_workspace, target
from .servers import Changes, Language, find_server, language_of

if TYPE_CHECKING:
    from .client import Client

name = "tool-lsp"
inject = ["tools", "fs", "subprocess", "shell", "permissions"]


class Config(PluginConfig):
    languages: dict[str, Language] = Field(default_factory=dict)
    """More languages, or other servers for python, typescript, go, rust, c, ruby or shell."""
    timeout_ms: PositiveInt = 60_000
    """How long a server may take to start, and to answer."""


@dataclass(slots=True)
class _Server:
    client: Client
    changes: Changes


def apply(ctx: WorkspaceContext, config: Config) -> None:
    servers_of: WeakKeyDictionary[Agent, dict[str, _Server]] = WeakKeyDictionary()
    seconds = config.timeout_ms / 1000

    async def lsp(
        call: ToolCall,
        operation: Literal["definition", "references", "diagnostics"],
        file_path: str,
        line: Omittable[int] = None,
        symbol: Omittable[str] = None,
    ) -> str:
        """Ask a language server about a symbol on a line, or for a file's errors."""
        await anyio.to_thread.run_sync(import_module, f"{__package__}.answers")  # pygls takes a third of a second.
        from . import answers
        from .client import uri_of

        async with target(ctx, call, file_path) as found:
            if found.is_folder or found.stat is None or found.stat.size > answers.MAX_FILE_BYTES:
                raise ValueError(f"{file_path} is not a file of up to {answers.MAX_FILE_BYTES >> 20} MiB")
            kind, language = language_of(found.path, config.languages)
            text = (await ctx.fs.read(found.path, 0, found.stat.size)).decode("utf-8-sig", "replace")
            at = None if operation == "diagnostics" else answers.position(text, line, symbol)
            server = await running(call, found.boundary.root, kind, language)
            client = server.client
            if changes := [{"uri": uri_of(path), "type": how} for path, how in await server.changes.take()]:
                client.notify("workspace/didChangeWatchedFiles", {"changes": changes})
            client.open(found.path, language.extensions[splitext(found.path)[1]], text)
            try:
                with anyio.move_on_after(seconds / 2):
                    await client.settle()
                caveat = ["(The server is still indexing, so there may be more.)"] if client.working else []
                with anyio.move_on_after(seconds):
                    if at is None:
                        rows = answers.problems(found.shown, await client.diagnostics()) or ["No problems."]
                    else:
                        about = {"textDocument": {"uri": uri_of(found.path)}, "position": at}
                        extra = {"context": {"includeDeclaration": True}} if operation == "references" else {}
                        result = await client.ask(f"textDocument/{operation}", about | extra)
                        rows = await ctx.fs.in_thread(lambda disk: answers.places(disk, found.boundary, result))
                    return "\n".join([*(rows or [f"No {operation} found."]), *caveat])
            finally:
                client.leave()
            raise await give_up(client)

    async def running(call: ToolCall, root: str, kind: str, language: Language) -> _Server:
        from .client import Client

        servers = servers_of.setdefault(call.agent, {})
        if kind in servers and not servers[kind].client.ended.is_set():
            return servers[kind]
        argv, changes = await find_server(ctx.subprocess, root, kind, language), Changes(ctx.subprocess, root, language)
        await changes.take()
        temp = await places_of(ctx.permissions).temp(call.agent)
        # Home cannot be written in the sandbox, and servers keep their indexes there.
        client = Client(await ctx.shell.start(call, argv, env={"XDG_CACHE_HOME": temp}), basename(argv[0]))
        call.agent.ctx.spawn(client.follow)
        try:
            with anyio.move_on_after(seconds):
                await client.initialize(root)
                servers[kind] = _Server(client, changes)
                return servers[kind]
        except BaseException:
            await client.command.aclose()
            raise
        raise await give_up(client)

    async def give_up(client: Client) -> ToolError:
        await client.command.aclose()
        await client.ended.wait()
        return ToolError(f"{client.name} gave no answer in {seconds:g} s, and was ended.", "LSP_TIMEOUT")

    ctx.tools.register(lsp, when=has_workspace)
