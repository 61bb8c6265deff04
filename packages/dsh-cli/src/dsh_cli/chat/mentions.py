"""`@file` in a message: which files it names, and names to offer."""

import os
import re
from collections.abc import Iterator, Sequence
from itertools import islice

_MENTION = re.compile(r'(?<![^\s(])@(?:"([^"\n]+)"|(\S+))')
_TYPING = re.compile(r'(?<![^\s(])@(?:"([^"\n]*)|([^\s"]*))\Z')
_SKIPPED = {"node_modules", "__pycache__", "venv", "target", "dist", "build"}
_MOST_INDEXED = 20_000
_MOST_OFFERED = 50


def mentioned(message: str, pasted: Sequence[str]) -> list[str]:
    """The files that exist. A name in pasted text is not the user's wish to send that file."""
    quoted = {found[0] for piece in pasted for found in _MENTION.finditer(piece)}
    names: dict[str, None] = {}
    for found in _MENTION.finditer(message):
        if found[0] not in quoted:
            spellings = (
                [found[1]] if found[1] else [found[2], re.split("[，。；：？！、]", found[2])[0].rstrip(".,;:!?)'\"")]
            )
            names |= dict.fromkeys([name for name in spellings if os.path.isfile(os.path.expanduser(name))][:1])
    return list(names)


def being_typed(before_cursor: str) -> tuple[str, int] | None:
    """The start of a name, and how many characters it takes with its @."""
    found = _TYPING.search(before_cursor[-1000:])
    return (found[1] or found[2] or "", len(found[0])) if found else None


def as_mention(name: str) -> str:
    return f'@"{name}' + '"' * (not name.endswith("/")) if " " in name else f"@{name}"


def index() -> list[str]:
    def walk() -> Iterator[str]:
        for folder, folders, files in os.walk("."):
            folders[:] = sorted(name for name in folders if not name.startswith(".") and name not in _SKIPPED)
            yield folder[2:] + "/"
            yield from (os.path.join(folder, name)[2:] for name in sorted(files) if not name.startswith("."))

    return list(islice(walk(), 1, _MOST_INDEXED))


def offers(typed: str, indexed: Sequence[str]) -> list[str]:
    """What the typed folder holds, then any path in the project that has the typed text in it."""
    folder, start = os.path.split(typed)
    try:
        with os.scandir(os.path.expanduser(folder) or ".") as entries:
            near = sorted(
                os.path.join(folder, entry.name) + "/" * entry.is_dir()
                for entry in entries
                if entry.name.startswith(start) and (start or not entry.name.startswith("."))
            )
    except (OSError, ValueError):
        near = []
    wanted = typed.lower()
    far = sorted((name for name in indexed if start and wanted in name.lower()), key=len)
    return [name for name in dict.fromkeys(near + far) if name.isprintable() and '"' not in name][:_MOST_OFFERED]
