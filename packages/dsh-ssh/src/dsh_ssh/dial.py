"""Log in to a host, and start dsh's program there."""

import json
import shlex
from importlib.resources import files
from typing import Any

import anyio
import asyncssh

from .far.child import SYSTEM_PATH
from .far.frames import PULSE_SECONDS, READY

_MODULES = ("frames", "files", "child", "running", "main")

# Python takes the modules from its input, so nothing is stored on the host. Nothing follows them until it is ready.
_LOAD = (
    "import json,sys,types\n"
    "sys.version_info >= (3, 8) or sys.exit('this is Python ' + sys.version.split()[0])\n"
    "for name, source in json.loads(sys.stdin.readline()):\n"
    "    sys.modules[name] = module = types.ModuleType(name); module.__package__ = 'far'; exec(source, vars(module))\n"
    "module.serve()"
)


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
    sources = [(f"far.{name}", files("dsh_ssh.far").joinpath(f"{name}.py").read_text("utf-8")) for name in _MODULES]
    try:
        process = await connection.create_process(command, encoding=None, request_pty=False)
        process.stdin.write(json.dumps([("far", "__path__ = []"), *sources]).encode() + b"\n")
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
