"""From a definition to what is started, and how to speak of either without its secrets."""

import os
import re
import shlex
import shutil
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

from cordis import ConfigError
from dsh_workspace import is_secret
from pydantic import SecretStr

from .server import Server

HIDDEN = "<hidden>"

_VARIABLE = re.compile(r"\$\{(?:env:)?(input:[\w.-]+|[A-Za-z_]\w*)(?::-([^}]{0,4096}))?\}")
_INHERITED = re.compile(r"LANG|LC_\w+|TZ|TMPDIR|XDG_\w+|SSL_CERT_\w+|NODE_EXTRA_CA_CERTS|(?i:(https?|all|no)_proxy)")
_URL = re.compile(r"(\w+://)(?:[^/?#]*@)?([^/?#]*)")
_PASSWORD = re.compile(r"(?<=:)[\w%.~+=!*-]++(?=@)")
_KEY_LIKE = re.compile(r"(?=[A-Za-z_-]{0,64}\d)[\w-]{24,}")


@dataclass(frozen=True, slots=True, repr=False)
class Launch:
    """A server with its variables filled in. Agents whose launches are equal share one connection."""

    name: str
    argv: tuple[str, ...]
    env: tuple[tuple[str, str], ...]
    cwd: str
    url: str
    headers: tuple[tuple[str, str], ...]
    sse: bool
    timeout: float
    secrets: frozenset[str] = field(compare=False)
    fingerprint: str = ""
    """For a project's server, what the user agreed to."""
    unchanged: Callable[[], bool] = field(default=lambda: True, compare=False)
    """Whether that still holds. It is asked before every start, since a restart asks nobody."""

    def redact(self, text: str) -> str:
        for secret in sorted(self.secrets, key=len, reverse=True):
            text = text.replace(secret, HIDDEN)
        return text


def prepare(name: str, server: Server, workspace: str | None, *, in_workspace: bool, literal: bool = False) -> Launch:
    """Only a project's own server runs in the project: `python -m` and `npx` would run what they find there."""
    folders = {"workspaceFolder": workspace or os.getcwd(), "userHome": str(Path.home())}
    secrets: list[str] = []

    def lookup(found: re.Match[str]) -> str:
        if found[1] in folders:
            return folders[found[1]]
        value = os.environ.get(found[1]) or found[2]
        if value is None and (value := os.environ.get(found[1])) is None:
            raise ConfigError(f"The MCP server {name!r} needs the variable {found[1]}, which is not set.")
        secrets.extend([value] * is_secret(found[1], value))
        return value

    def fill(text: str | SecretStr | None) -> str:
        text = text.get_secret_value() if isinstance(text, SecretStr) else text or ""
        return text if literal else _VARIABLE.sub(lookup, text)

    base = folders["workspaceFolder" if in_workspace else "userHome"]
    cwd = os.path.join(base, os.path.expanduser(fill(server.cwd)))
    command, args = os.path.expanduser(fill(server.command).strip()), list(map(fill, server.args))
    if " " in command and not args and not shutil.which(command) and not os.path.exists(os.path.join(cwd, command)):
        try:
            command, *args = shlex.split(command)  # Some clients take a whole command line here.
        except ValueError:
            raise ConfigError(f"The command of the MCP server {name!r} has an open quote.") from None
    given = {key: fill(value) for key, value in server.env.items()}
    env = {k: v for k, v in os.environ.items() if _INHERITED.fullmatch(k) and not is_secret(k, v)} | given
    url, headers = fill(server.url).strip(), {key: fill(value).strip() for key, value in server.headers.items()}
    for key, value in headers.items():
        if not re.fullmatch(r"[\w-]+:[ -~]*", f"{key}:{value}", re.ASCII):
            raise ConfigError(f"A header of the MCP server {name!r} has a character that no header has.")
    secrets += [*given.values(), *headers.values(), *_secret_arguments(args), url]
    secrets += [value.split()[-1] for value in headers.values() if value]
    secrets += re.split(r"[/?&=:@#]", url.replace(_host(url), "", 1))
    argv = (command, *args) if command else ()
    kept = frozenset(secret for secret in secrets if len(secret) >= 6)
    sse, timeout = server.type == "sse", server.timeout_seconds
    return Launch(name, argv, tuple(env.items()), cwd, url, tuple(headers.items()), sse, timeout, kept)


def _secret_arguments(args: Iterable[str]) -> Iterator[str]:
    for before, arg in pairwise(["", *args]):
        name, _, value = arg.partition("=")
        if (before.startswith("-") and "=" not in before and is_secret(before, "")) or is_secret("", arg):
            yield arg
        elif value and is_secret(name, ""):
            yield value
        else:
            yield from _KEY_LIKE.findall(arg) if "/" not in arg else ()


def _host(url: str) -> str:
    return found[2] if (found := _URL.match(url.strip())) else ""


def summary(server: Server) -> str:
    """The program or the host. Arguments, paths and queries often hold a key."""
    if server.url is not None:
        found = _URL.match(server.url.get_secret_value().strip())
        return found[1] + found[2] if found else "a URL from a variable"
    command = (server.command or "").strip()
    return os.path.basename(command if server.args or os.path.exists(command) else command.split()[0])


def in_full(server: Server) -> str:
    """A project's definition, for the user to judge. All that it would run is shown; only named secrets are not."""

    def shown(key: str, value: str) -> str:
        """Several words could be a script, whatever their name says."""
        if is_secret(key, "") and len(value.split()) == 1 and not _VARIABLE.search(value):
            return HIDDEN
        return _PASSWORD.sub(HIDDEN, value)

    raw = server.revealed()
    lines = [raw.get("url") or shlex.join([raw["command"], *raw.get("args", ())])]
    lines += [f"with {k}={shlex.quote(shown(k, v))}" for k, v in raw.get("env", {}).items()]
    lines += [f"with the header {k}: {v if _VARIABLE.search(v) else HIDDEN}" for k, v in raw.get("headers", {}).items()]
    lines += [f"in {server.cwd}"] if server.cwd else []
    if read := {name for name, _ in _VARIABLE.findall("\n".join(lines))} - {"workspaceFolder", "userHome"}:
        lines.append(f"It is given the value of your {', '.join(sorted(read))}.")
    return "\n".join(lines)
