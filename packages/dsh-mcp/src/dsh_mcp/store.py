"""Change the user's servers, and which of a project's are allowed. A mistake is a `ConfigError`."""

import json
import os
import re
import tempfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from cordis import ConfigError, suggest
from filelock import FileLock

from .files import allowed_file, allowed_in, declared_in, has_comments, load, read_server, servers_of, user_file


def add(servers: Mapping[str, dict[str, Any]], folder: str, *, force: bool) -> None:
    """All or none. Their relative paths were written for `folder`, and go on meaning the same."""
    with _editing(user_file()) as document:
        table = servers_of(document, str(user_file()))
        for name, raw in servers.items():
            read_server(name, raw)
            words = [raw.get("cwd", ""), *raw.get("args", ()), *re.findall(r".*/.*", raw.get("command", ""))]
            relative = any(w and not os.path.isabs(w) and os.path.exists(os.path.join(folder, w)) for w in words)
            if relative and not raw.get("cwd", "").startswith(("~", "$")):
                raw["cwd"] = os.path.normpath(os.path.join(folder, raw.get("cwd", "")))
            if table.get(name, raw) != raw and not force:
                raise ConfigError(f"There is already a server {name!r}. Use --force to replace it.")
            table[name] = raw


def remove(name: str) -> None:
    with _editing(user_file()) as document:
        table = servers_of(document, str(user_file()))
        if name not in table:
            raise ConfigError(f"You have no server {name!r}.{suggest(name, table)}")
        del table[name]


def allow(name: str, folder: str, fingerprint: str) -> None:
    with _editing(allowed_file()) as allowed:
        allowed[folder] = {**allowed_in(folder), name: fingerprint}


def disallow(name: str, folder: str) -> bool:
    """False if the name is not that of an allowed server, or is also one of the user's own."""
    if name not in allowed_in(folder) or name in declared_in(user_file()).servers:
        return False
    with _editing(allowed_file()) as allowed:
        allowed[folder].pop(name, None)
    return True


@contextmanager
def _editing(path: Path) -> Iterator[dict[str, Any]]:
    """Change a private file in one step, and one process at a time."""
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(".mcp.lock")):
            document, path = load(path), path.resolve()
            if path.is_file() and has_comments(path.read_text("utf-8", "replace")):
                raise ConfigError(f"{path} has comments, which this would lose. Change it by hand.")
            yield document
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
                draft = Path(scratch, path.name)
                draft.touch(0o600)
                draft.write_text(json.dumps(document, indent=2) + "\n")
                draft.replace(path)
    except OSError as error:
        raise ConfigError(f"Cannot write {path}: {error.strerror}.") from None
