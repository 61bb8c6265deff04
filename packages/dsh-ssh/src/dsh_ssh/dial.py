"""Log in to a host, and start dsh's program there."""

import json
import shlex
from importlib.resources import files
from typing import Any

import anyio
import asyncssh
from dsh_workspace.posix import SYSTEM_PATH

from .far.frames import PULSE_SECONDS, READY

_SENT = ("dsh_workspace.posix", "dsh_ssh.far")

# Python imports the modules from its input, so nothing is stored on the host. Nothing follows them until it is ready.
_LOAD = """
import importlib.machinery, json, sys
sys.version_info >= (3, 8) or sys.exit('this is Python ' + sys.version.split()[0])
sources = json.loads(sys.stdin.readline())
class Sent:
    def find_spec(self, name, *_):
        if name in sources or name + '.__init__' in sources:
            return importlib.machinery.ModuleSpec(name, self, is_package=name not in sources)
    def create_module(self, spec): pass
    def exec_module(self, module):
        exec(sources.get(module.__name__ + '.__init__', sources.get(module.__name__)), vars(module))
sys.meta_path.insert(0, Sent())
importlib.import_module('dsh_ssh.far.main').serve()
"""


async def log_in(address: str, port: int | None, config_file: str | None) -> asyncssh.SSHClientConnection:
    user, _, host = address.rpartition("@")
    by_hand = shlex.join(
        ["ssh", *(["-F", config_file] if config_file else []), *(["-p", str(port)] if port else []), address]
    )
    settings: dict[str, Any] = {"host": host, "port": port or (), "username": user or ()}
    settings["config"] = [str(await anyio.Path(config_file).expanduser())] if config_file else ()
    try:
        options = await asyncssh.SSHClientConnectionOptions.construct(**settings)
        # `UserKnownHostsFile none` would have the library trust any key.
        if options.known_hosts is None:
            raise asyncssh.HostKeyNotVerifiable("there is no known_hosts")
        return await asyncssh.connect(
            **settings,
            agent_forwarding=False,
            x11_forwarding=False,
            gss_delegate_creds=False,
            send_env=[],
            keepalive_interval=PULSE_SECONDS,
            keepalive_count_max=3,
        )
    except asyncssh.HostKeyNotVerifiable:
        raise ConnectionError(
            f"its host key is not in known_hosts, or has changed. Run `{by_hand}` and check the fingerprint"
        ) from None
    except asyncssh.PermissionDenied:
        raise ConnectionError(
            f"it took none of your keys. `{by_hand}` must work with no prompt: add the key with `ssh-add`"
        ) from None
    except (asyncssh.Error, ValueError) as error:
        raise ConnectionError(str(error)) from None


async def start(connection: asyncssh.SSHClientConnection, python: str) -> asyncssh.SSHClientProcess[bytes]:
    """The system's Python comes first, since the user's PATH may lead into a workspace."""
    script = f'p=$(PATH={SYSTEM_PATH}:$PATH; command -v "$1") || p=$1; exec "$p" -I -S -X utf8 -c "$2"'
    command = shlex.join(["/bin/sh", "-c", script, "sh", python, f"exec(bytes.fromhex({_LOAD.encode().hex()!r}))"])
    try:
        process = await connection.create_process(command, encoding=None, request_pty=False)
        process.stdin.write(json.dumps(_sources()).encode() + b"\n")
        await process.stdout.readuntil(READY)
    except asyncssh.Error as error:
        raise ConnectionError(str(error)) from None
    except EOFError:
        said = b""
        with anyio.move_on_after(2):
            said = await process.stderr.read(2000)
        raise ConnectionError(
            f"{python} did not start there ({said.decode('utf-8', 'replace').strip()}). "
            "Install Python 3.8 or later, or give its path as `python`"
        ) from None
    return process


def _sources() -> dict[str, str]:
    """By dotted file name. The packages above those that are sent arrive empty."""
    sources = {f"{package.partition('.')[0]}.__init__": "" for package in _SENT}
    for package in _SENT:
        for file in files(package).iterdir():
            if file.name.endswith(".py"):
                sources[f"{package}.{file.name.removesuffix('.py')}"] = file.read_text("utf-8")
    return sources
