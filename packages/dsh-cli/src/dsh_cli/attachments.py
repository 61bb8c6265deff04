"""Files that the user sends along with a prompt."""

import json
import re
from pathlib import Path

from dsh_llm import ImageBlock, TextBlock
from dsh_workspace import image_type

from .errors import CommandError

MAX_BYTES = 32 << 20

_OPENING = re.compile(r'\n\n<file path=(".*")>\n')


def attach(name: str) -> TextBlock | ImageBlock:
    try:
        with Path(name).expanduser().open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except (OSError, RuntimeError) as error:
        raise CommandError(f"Cannot attach {name}: {getattr(error, 'strerror', error)}.", 2) from None
    content = decode(data, name)
    if isinstance(content, ImageBlock):
        return content
    return TextBlock(f"\n\n<file path={json.dumps(name, ensure_ascii=False)}>\n{content}\n</file>")


def attached_name(text: str) -> str | None:
    """The quoted name of the file, if `attach` made this text."""
    return found[1] if (found := _OPENING.match(text)) else None


def decode(data: bytes, name: str) -> str | ImageBlock:
    if len(data) > MAX_BYTES:
        raise CommandError(f"{name} is over the limit of {MAX_BYTES >> 20} MiB.", 2)
    if media_type := image_type(data):
        return ImageBlock(data, media_type)
    where = data.find(b"\0")
    try:
        if where < 0:
            return data.decode("utf-8-sig").replace("\r\n", "\n").rstrip("\n")
    except UnicodeDecodeError as error:
        where = error.start
    raise CommandError(f"{name} is not UTF-8 text (byte {where}), nor a PNG, JPEG, GIF or WebP image.", 2)
