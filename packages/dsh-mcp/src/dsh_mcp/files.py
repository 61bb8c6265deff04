"""Read `mcpServers` JSON, and what the user has allowed. No message here quotes a value, which may be a secret."""

import json
import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from cordis import ConfigError, suggest
from dsh_llm import home
from pydantic import ValidationError

from .server import Server

MAX_FILE_BYTES = 16 << 20
MAX_SERVERS = 200

_STRING = r'"(?:[^"\\\n]|\\.)*+"?'
_COMMENT = re.compile(rf"({_STRING})|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)")
_LAST_COMMA = re.compile(rf"({_STRING})|,(?=\s*[\]}}])")


@dataclass(slots=True)
class Declared:
    """What one file declares. A faulty server costs only itself."""

    servers: dict[str, Server] = field(default_factory=dict)
    problems: list[str] = field(default_factory=list)


def user_file() -> Path:
    return home() / "mcp.json"


def project_file(folder: str | Path) -> Path:
    return Path(folder, ".mcp.json")


def declared_in(path: Path) -> Declared:
    """The servers of a file that need not exist."""
    try:
        document = load(path)
        if document and path == user_file() and path.stat().st_mode & 0o077:
            with suppress(OSError):
                path.chmod(0o600)  # It was made by hand.
        return declared(document, str(path))
    except ConfigError as error:
        return Declared(problems=[str(error)])


def declared(document: dict[str, Any], where: str) -> Declared:
    found, table = Declared(), servers_of(document, where)
    if len(table) > MAX_SERVERS:
        raise ConfigError(f"{where} has more than the limit of {MAX_SERVERS} servers.")
    for name, raw in table.items():
        try:
            found.servers[name] = read_server(name, raw)
        except ConfigError as error:
            found.problems.append(f"{where}: {error}")
    return found


def servers_of(document: dict[str, Any], where: str) -> dict[str, Any]:
    """The table inside `document`. VS Code calls it `servers`, and some files are nothing but the table."""
    key = next((key for key in ("mcpServers", "servers") if key in document), None)
    if key is None and document and all(isinstance(v, dict) and {"command", "url"} & set(v) for v in document.values()):
        return document
    table = document[key] if key else None if document else document.setdefault("mcpServers", {})
    if not isinstance(table, dict):
        raise ConfigError(f'{where} should look like {{"mcpServers": {{"NAME": {{"command": ...}}}}}}.')
    return table


def read_server(name: str, raw: object) -> Server:
    if not 0 < len(name.strip()) <= 128 or not name.isprintable():
        raise ConfigError("A server's name has 1 to 128 printable characters.")
    try:
        return Server.model_validate(raw)
    except ValidationError as error:
        fault = error.errors()[0]
    key, problem = ".".join(map(str, fault["loc"][:1])), fault["msg"].removeprefix("Value error, ")
    if fault["type"] == "extra_forbidden":
        raise ConfigError(f"The server {name!r} has the unknown key {key!r}.{suggest(key, Server.model_fields)}")
    problem = {"model_type": "it should be an object", "tuple_type": "it should be a list"}.get(fault["type"], problem)
    raise ConfigError(f"The server {name!r}{key and f', key {key!r}'}: {problem}.")


def parse(data: bytes, where: str) -> dict[str, Any]:
    """JSON as editors allow it: with comments, and a comma after the last item."""

    def unique(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
        if len(found := dict(pairs)) < len(pairs):
            raise ConfigError(f"{where} has the key {Counter(k for k, _ in pairs).most_common(1)[0][0]!r} twice.")
        return found

    if len(data) > MAX_FILE_BYTES:
        raise ConfigError(f"{where} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
    try:
        text = data.decode(json.detect_encoding(data))
        text = _LAST_COMMA.sub(_blank, _COMMENT.sub(_blank, text))
        document = json.loads(text if text.strip() else "{}", object_pairs_hook=unique)
    except UnicodeDecodeError:
        raise ConfigError(f"{where} is not UTF-8 text. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        raise ConfigError(f"{where}:{error.lineno}:{error.colno} is not JSON: {error.msg}.") from None
    except (RecursionError, ValueError):
        raise ConfigError(f"{where} nests too deeply, or has an endless number.") from None
    return document if isinstance(document, dict) else {"mcpServers": None}


def has_comments(text: str) -> bool:
    return not all(_COMMENT.findall(text))


def _blank(found: re.Match[str]) -> str:
    return found[1] or re.sub(r"\S", " ", found[0])  # Lines and columns stay as they were.


def load(path: Path) -> dict[str, Any]:
    try:
        if not path.is_file():
            return {}
        with path.open("rb") as file:
            return parse(file.read(MAX_FILE_BYTES + 1), str(path))
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None


def allowed_file() -> Path:
    """By project folder and server name, the `fingerprint` that the user allowed."""
    return home() / "mcp-allowed.json"


def allowed_in(folder: str) -> Mapping[str, str]:
    allowed = load(allowed_file()).get(folder)
    return allowed if isinstance(allowed, dict) else {}
