"""`ctx.web`: the server. Starting the row opens no port, so other commands can inspect the profile."""

from __future__ import annotations

import errno
import os
import socket
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, nullcontext
from dataclasses import dataclass
from typing import cast

import anyio
from cordis import ConfigError, Context, PluginConfig, Service
from dsh_agent import AgentContext
from pydantic import Field, SecretStr

_GOODBYE_SECONDS = 1
_KEEP_ALIVE_SECONDS = 120  # Longer than clients keep an idle connection, or one could close under a request.


@dataclass(frozen=True, slots=True)
class Site:
    url: str
    """With the token."""
    launch_url: str
    """It works once, because other users can read the command line of a browser."""


class Web(Service):
    key = "web"

    class Config(PluginConfig):
        host: str = Field("127.0.0.1", min_length=1)
        """The address to listen on."""
        port: int = Field(3080, ge=0, le=65535)
        """The port; 0 takes any free one."""
        token: SecretStr | None = None
        """The access token. Unset, it is `DSH_WEB_TOKEN`, or else a new one at each start."""
        allowed_hosts: tuple[str, ...] = ()
        """More host names by which it may be reached, such as a proxy's."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._config = config

    @asynccontextmanager
    async def serve(
        self, owner: Context, *, host: str | None = None, port: int | None = None, sandbox: str | None = None
    ) -> AsyncIterator[Site]:
        """Serve until the block ends. The agents belong to `owner`, so they outlast a reload of any row."""
        import uvicorn

        from .app import make_app
        from .guard import Guard, Keys
        from .hub import Hub

        config = self._config
        keys = Keys(config.token.get_secret_value() if config.token else os.environ.get("DSH_WEB_TOKEN"))
        host = host or config.host
        with _listen(host, config.port if port is None else port) as listener:
            address, port = listener.getsockname()[:2]
            everywhere = address in ("0.0.0.0", "::")  # noqa: S104 - only compared
            ctx = cast(AgentContext, await owner.scoped("web"))
            hub = Hub(ctx, sandbox)
            app = Guard(make_app(hub), keys, f"dsh-{port}", {host, *config.allowed_hosts}, any_address=everywhere)
            settings = uvicorn.Config(
                app,
                http="h11",
                ws="none",
                lifespan="off",
                log_config=None,
                log_level="error",
                access_log=False,
                server_header=False,
                timeout_keep_alive=_KEEP_ALIVE_SECONDS,
                timeout_graceful_shutdown=_GOODBYE_SECONDS,
            )
            server = uvicorn.Server(settings)
            server.capture_signals = nullcontext  # type: ignore[method-assign,assignment]  # The command has them.

            async def run() -> None:
                with anyio.CancelScope(shield=True):
                    await server.serve([listener])

            serving = owner.spawn(run)
            shown = "127.0.0.1" if everywhere else f"[{host}]" if ":" in host else host
            try:
                yield Site(*(f"http://{shown}:{port}/?token={token}" for token in (keys.token, keys.launch)))
            finally:
                server.should_exit = True
                hub.close()
                with anyio.CancelScope(shield=True):
                    await serving.dispose()
                    await ctx.fiber.dispose()


def _listen(host: str, port: int) -> socket.socket:
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        if error.errno == errno.EADDRINUSE:
            raise ConfigError(f"Port {port} is in use, perhaps by another dsh web. Choose one with --port.") from None
        raise ConfigError(f"Cannot listen on {host}, port {port}: {error.strerror}.") from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # Connections inherit it.
    return listener
