"""From a row's `name` to its plugin."""

import hashlib
import pkgutil
import re
import sys
import traceback
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

from ..errors import ConfigError, explain, suggest
from ..plugins import Plugin
from .installed import PLUGINS, Installed
from .layers import install_advice
from .rows import Row


def local_path(row: Row) -> Path | None:
    """The file that a row names, if it names one."""
    if row.found_in is not None or row.name.startswith("@"):  # The original's rows name npm packages.
        return None
    if row.name.startswith("file:"):
        from urllib.parse import urlsplit
        from urllib.request import url2pathname

        url = urlsplit(row.name)
        path = Path(url2pathname(url.path if url.netloc in ("", "localhost") else url.netloc + url.path))
    elif row.name.endswith(".py") or re.search(r"[/\\]", row.name):
        path = Path(row.name).expanduser()
    else:
        return None
    return ((row.origin.folder or Path.cwd()) / path).resolve()


def import_plugin(row: Row, source: bytes | None, installed: Installed, discovered_groups: Iterable[str]) -> Plugin:
    """Try a file, then an entry-point name, then a module or `module:attribute`."""
    if source is not None and (path := local_path(row)) is not None:
        return Plugin.of(_run_file(path, source))
    groups = [row.found_in] if row.found_in else [PLUGINS, *discovered_groups]
    for group in groups:
        if row.name in installed.group(group):
            return Plugin.of(installed.load(group, row.name))
    if re.fullmatch(r"\w+(\.\w+)*(:[\w.]+)?", row.name):
        try:
            return Plugin.of(pkgutil.resolve_name(row.name if ":" in row.name else f"{row.name}:"))
        except ModuleNotFoundError as error:
            if not re.match(rf"{re.escape(error.name or '')}($|[.:])", row.name):
                raise  # The module exists; something that it imports does not.
    known = [name for group in groups for name in installed.group(group)]
    bare = row.name.rpartition("/dsh-")[2]
    advice = install_advice(installed, bare) or f"{suggest(bare, known)} A local plugin is written ./name.py."
    raise ConfigError(f"No installed plugin or module is named {row.name!r}.{advice}")


def read_source(row: Row) -> bytes | None:
    """A local plugin's source."""
    if (path := local_path(row)) is None:
        return None
    if path.suffix != ".py":
        raise ConfigError(f"{path} is not a Python file. A local plugin's name ends in .py.")
    try:
        return path.read_bytes()
    except OSError as error:
        raise ConfigError(f"Cannot read {path}: {error.strerror}.") from None


def _run_file(path: Path, source: bytes) -> ModuleType:
    name = f"cordis_local_{hashlib.sha256(bytes(path)).hexdigest()[:12]}"
    module = ModuleType(name)
    module.__file__ = str(path)
    sys.modules[name] = module  # Pydantic and dataclasses look their classes' modules up.
    # Not through the import system: its bytecode cache misses an edit made within the same second.
    exec(compile(source, path, "exec", dont_inherit=True), module.__dict__)  # noqa: S102
    vars(module).setdefault("name", path.name)
    return module


def blame(error: BaseException, row: Row) -> str:
    """An error in one line, with the place in a local plugin where it arose."""
    path = str(local_path(row))
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
    return explain(error) + (f" ({path}:{frames[-1].lineno})" if frames else "")
