"""The project's files that a command line names. A sandboxed agent may edit them, and a server has no sandbox."""

import hashlib
import os
import re
import shlex
import shutil
from collections.abc import Iterator
from contextlib import suppress
from itertools import pairwise
from pathlib import Path

from cordis import ConfigError

from .launch import Launch

MAX_COMMAND_CHARS = 8000
_MAX_HASHED_BYTES = 16 << 20
_DATABASE = b"SQLite format 3\0"


def scripts_of(launch: Launch, workspace: str) -> dict[str, str]:
    """By path in the project, a mark that changes with the file."""
    if sum(len(word) + 1 for word in launch.argv) > MAX_COMMAND_CHARS:
        raise ConfigError(f"Its command line is over the limit of {MAX_COMMAND_CHARS:,} characters")
    roots, found = (os.path.abspath(workspace), os.path.realpath(workspace)), {}
    for path in filter(os.path.isfile, _candidates(launch, roots[1])):
        # Whoever can write to the project can change a link in it, and a file in it that is linked to.
        for place, root in zip((os.path.abspath(path), os.path.realpath(path)), roots, strict=True):
            if Path(place).is_relative_to(root):
                found[os.path.relpath(place, root)] = _mark(path)
    return dict(sorted(found.items()))


def _candidates(launch: Launch, root: str) -> Iterator[str]:
    folders = dict(launch.env).get("PATH", os.environ.get("PATH", "")).split(os.pathsep)
    search = os.pathsep.join(os.path.join(launch.cwd, folder) for folder in folders)
    words = list(launch.argv)
    for arg in launch.argv:  # As in `sh -c "node server.js"` and `--require=./hook.js`.
        with suppress(ValueError):
            words += shlex.split(arg)
        words += re.findall(r"""[^\s=;&|()<>"']+""", arg)
    # Runners such as `uv --directory tools` look for the script there.
    named = map(os.path.realpath, filter(os.path.isdir, {os.path.join(launch.cwd, word) for word in words}))
    bases = {launch.cwd, *(folder for folder in named if Path(folder).is_relative_to(root))}
    for word in set(words):
        yield from (os.path.join(base, word) for base in bases)
        if "/" not in word and (program := shutil.which(word, path=search)):
            yield program
    for flag, module in set(pairwise(words)):
        if flag == "-m" and (top := module.partition(".")[0]).isidentifier():
            for base in (Path(base, layout) for base in bases for layout in ("", "src")):
                yield from map(str, [base / f"{top}.py", *(base / top).rglob("*.py")])


def _mark(path: str) -> str:
    try:
        with open(path, "rb") as file:
            if file.read(len(_DATABASE)) == _DATABASE:
                return "database"  # The server itself writes to it.
            if (stat := os.fstat(file.fileno())).st_size > _MAX_HASHED_BYTES:
                return f"{stat.st_ino} {stat.st_size} {stat.st_ctime_ns}"  # No program can set ctime back.
            file.seek(0)
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError:
        with suppress(OSError):  # A program may be run though it cannot be read.
            return str(os.stat(path).st_ctime_ns)
        return "gone"
