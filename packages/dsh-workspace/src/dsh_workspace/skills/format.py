"""The text of a SKILL.md."""

import re
from dataclasses import dataclass
from functools import lru_cache

MAX_BYTES = 256 << 10
MAX_DESCRIPTION = 1024

_MAX_HEADER = 16 << 10
_FENCE = re.compile(r"^---[ \t]*$", re.MULTILINE)
# People write a description as prose, where YAML would refuse a colon and drop all that follows a hash.
_PROSE = re.compile(r"^description:[ \t]+([^\s\"'>|].*)(?=\n(?![ \t]))", re.MULTILINE)
_NAME = re.compile(r"[a-z][a-z0-9]*(-[a-z0-9]+)*")


@dataclass(frozen=True, slots=True)
class Text:
    name: str
    description: str
    for_model: bool
    body: str


def decode(data: bytes) -> str:
    if len(data) > MAX_BYTES:
        raise ValueError(f"it is over {MAX_BYTES >> 10} KiB")
    if b"\0" in data:
        raise ValueError("it is binary, or text that is not UTF-8")
    try:
        return re.sub(r"\r\n?", "\n", data.decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise ValueError("it is not UTF-8") from None


def parse(data: bytes) -> Text:
    """Raises `ValueError` with what is wrong. Keys that other agents use are passed over."""
    before, *parts = _FENCE.split(decode(data), 2)
    if before.strip() or len(parts) < 2:
        raise ValueError("it must start with `name` and `description` between two lines of ---")
    if len(parts[0]) > _MAX_HEADER:
        raise ValueError(f"its header is over {_MAX_HEADER >> 10} KiB")
    if not parts[1].strip():
        raise ValueError("it has no instructions after the header")
    return Text(*_header((before + parts[0]).replace("\xa0", " ")), parts[1].strip())


def _quoted(line: re.Match[str]) -> str:
    return "description: '" + line[1].replace("'", "''") + "'"


@lru_cache(16_384)  # Each turn reads all skills in order, so a cache for fewer would never hit.
def _header(text: str) -> tuple[str, str, bool]:
    from ruamel.yaml import YAML  # Loaded only where there is a skill.
    from ruamel.yaml.error import YAMLError

    try:
        fields = YAML(typ="base", pure=True).load(_PROSE.sub(_quoted, text))
    except (YAMLError, RecursionError) as error:
        mark = getattr(error, "problem_mark", None)
        raise ValueError(
            f"{f'line {mark.line + 1}' if mark else 'its header'} is not YAML: {getattr(error, 'problem', error)}. "
            "Put quotes around a value that holds a colon"
        ) from None
    if not isinstance(fields, dict):
        raise ValueError("its header must have `name: ...` and `description: ...`")
    fields = {str(key).lower().replace("_", "-"): value for key, value in fields.items()}
    name, description = fields.get("name"), fields.get("description")
    if not isinstance(name, str) or not _NAME.fullmatch(name) or len(name) > 64:
        raise ValueError("it needs a `name` such as release-notes: up to 64 small letters, digits and hyphens")
    if not isinstance(description, str) or not 0 < len(description.strip()) <= MAX_DESCRIPTION:
        raise ValueError(f"it needs a `description` of up to {MAX_DESCRIPTION} characters")
    hidden = fields.get("disable-model-invocation", "false")
    if not isinstance(hidden, str) or hidden.lower() not in ("true", "false"):
        raise ValueError("`disable-model-invocation` must be true or false")
    return name, " ".join(description.split()), hidden.lower() == "false"
