"""Provide `ctx.fs` and `ctx.subprocess` on a remote host, and so move every workspace tool there."""

from typing import Annotated

from cordis import Context, PluginConfig
from dsh_agent import WORKSPACE, AgentError
from dsh_llm import DOCTOR, Finding
from pydantic import Field, PositiveFloat

from .fs import SshFileSystem
from .link import Host, Login
from .subprocess import SshSubprocess

__all__ = ["Config", "apply", "name"]

name = "dsh-ssh"


class Config(PluginConfig):
    host: Annotated[str, Field(pattern=r"^[^\s/-][^\s/]*$")]
    """As you give it to `ssh`: a name from ~/.ssh/config, `host` or `user@host`."""
    port: Annotated[int, Field(ge=1, le=65535)] | None = None
    """In place of the one in ~/.ssh/config, or 22."""
    config_file: str | None = None
    """In place of ~/.ssh/config, as with `ssh -F`."""
    workspace: str | None = None
    """The folder on the host that stands for the current one."""
    python: str = "python3"
    """Python 3.8 or later on the host."""
    connect_timeout_ms: PositiveFloat = 30_000
    """For logging in and starting."""


def apply(ctx: Context, config: Config) -> None:
    host = Host(
        ctx, Login(config.host, config.port, config.config_file), config.python, config.connect_timeout_ms / 1000
    )
    fs = SshFileSystem(ctx, host)

    async def locate(folder: str, _: object = None) -> str:
        if config.workspace is None and not folder.startswith(("/", "~")):
            problem = f"Which folder on {config.host} is {folder!r}? Set `workspace` in the config of dsh-ssh."
            raise AgentError(problem, "INVALID_WORKSPACE")
        try:
            path = await fs.resolve(folder, await fs.resolve(config.workspace or "~", "."))
            if (await fs.stat(path)).kind == "folder":
                return path
        except ConnectionError as error:
            raise AgentError(f"The host {error}.", "HOST_UNREACHABLE") from None
        except OSError:
            pass
        named = config.workspace if folder == "." else folder
        raise AgentError(f"The workspace {named} is not a folder on {config.host}.", "INVALID_WORKSPACE")

    async def check(findings: list[Finding]) -> None:
        try:
            path = await locate("." if config.workspace else "~")
            findings.append(Finding("ok", "ssh", f"{config.host} answers, and has {path}."))
        except AgentError as error:
            findings.append(Finding("problem", "ssh", str(error)))

    ctx.provide("fs", fs)
    ctx.provide("subprocess", SshSubprocess(ctx, host))
    ctx.on(WORKSPACE, locate)
    ctx.on(DOCTOR, check)
