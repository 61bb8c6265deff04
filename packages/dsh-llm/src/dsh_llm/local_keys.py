"""The default credentials: the environment, then keys stored in dsh's home, then `.env` files."""

import functools
import io
import logging
import os
import re
import stat
import tempfile
from collections.abc import Mapping
from pathlib import Path

from .credentials import Credentials, Secret
from .errors import LlmError
from .paths import home

MAX_FILE_BYTES = 1 << 20

logger = logging.getLogger("dsh.llm")


class LocalCredentials(Credentials):
    """What it reads never enters the environment: no child process gets it, and `.env` cannot set an endpoint."""

    def find(self, name: str) -> Secret | None:
        if value := os.environ.get(name, "").strip():
            return Secret(value, name)
        if value := _stored(_key_file(name)):
            return Secret(value, f"the stored {name}")
        if os.environ.get("PYTHON_DOTENV_DISABLED", "").lower() in ("1", "true", "t", "yes", "y"):  # As python-dotenv.
            return None
        for path in (Path(".env"), home() / ".env"):
            if value := (_dotenv(path).get(name) or "").strip():
                return Secret(value, f"{name} in {path}")
        return None

    def store(self, name: str, value: str | None) -> None:
        path = _key_file(name)
        key = None if value is None else Secret(value.strip(), "the input").checked()
        try:
            if key is None:
                path.unlink(missing_ok=True)
                return
            for folder in (home(), path.parent):
                folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            # A file for each key, so that storing one can never lose another.
            with tempfile.TemporaryDirectory(dir=path.parent, prefix=".") as scratch:
                draft = Path(scratch, name)
                draft.touch(0o600)
                draft.write_text(key + "\n")
                draft.replace(path)
        except OSError as error:
            raise _invalid(f"Cannot write {path}: {error.strerror}.") from None


def _key_file(name: str) -> Path:
    if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_]*", name):
        raise _invalid("A key goes by a variable's name: letters, digits and underscores.")
    return home() / "keys" / name


def _stored(path: Path) -> str:
    if not os.path.isfile(path):
        return ""
    if os.name == "posix" and path.stat().st_mode & (stat.S_IRWXG | stat.S_IRWXO):
        raise _invalid(f"Other users can reach {path}, so it is not used. Run: chmod 600 {path}")
    return _read(path).strip()


def _dotenv(path: Path) -> Mapping[str, str | None]:
    return _parse(_read(path), path) if os.path.isfile(path) else {}  # A folder of that name is a virtualenv.


@functools.lru_cache(maxsize=2)
def _parse(text: str, path: Path) -> Mapping[str, str | None]:
    # The parser alone. With interpolation, a cloned folder could have any of the user's variables sent as the key.
    from dotenv.parser import parse_stream

    lines = list(parse_stream(io.StringIO(text)))
    if unread := [line.original.line for line in lines if line.error]:
        logger.warning("%s:%d is not NAME=value, and is passed over.", path, unread[0])
    return {line.key: line.value for line in lines if line.key}


def _read(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise _invalid(f"{path} is over the limit of {MAX_FILE_BYTES >> 20} MiB.")
        text = path.read_text("utf-8-sig", "replace")
    except OSError as error:
        raise _invalid(f"Cannot read {path}: {error.strerror}.") from None
    if "\0" in text:
        raise _invalid(f"{path} is not UTF-8 text. Save it as UTF-8.")
    return text


def _invalid(message: str) -> LlmError:
    return LlmError(message, "INVALID_CREDENTIAL")
