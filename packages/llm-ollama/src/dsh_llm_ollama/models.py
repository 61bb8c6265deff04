"""What the server says of a model, and the context size that follows from it."""

import json
import os
import re
from contextlib import suppress
from dataclasses import dataclass
from typing import Any, TypeVar

from dsh_llm import LlmError, ModelInfo, describe_invalid
from dsh_wire import malformed
from pydantic import BaseModel, ValidationError

DEFAULT_CONTEXT = 32_768
"""Ollama's own default can be 4,096, which an agent's prompt and one file fill."""

Shape = TypeVar("Shape", bound=BaseModel)


class _Tag(BaseModel):
    name: str


class _Tags(BaseModel):
    models: list[_Tag] | None


class _Thinking(BaseModel):
    values: list[bool | str] = []
    default: bool | str | None = None


class _Shown(BaseModel):
    capabilities: list[str] | None = None
    parameters: str | None = None
    model_info: dict[str, Any] | None = None
    thinking: _Thinking | None = None
    remote_host: str | None = None


_SWITCH = _Thinking(values=[False, True], default=True)
_THINKING = {"gptoss": _Thinking(values=["low", "medium", "high"], default="medium")}
"""By architecture, for servers that do not tell the values."""


@dataclass(frozen=True, slots=True)
class Model:
    info: ModelInfo
    chats: bool
    tools: bool
    think: dict[str, bool | str]
    """The value of `think` for each effort."""
    stops: list[str]
    """The Modelfile's, which those of a request would replace."""


def read_names(tags: object) -> list[str]:
    return [tag.name for tag in _read(_Tags, tags, "/api/tags").models or ()]


def read_model(name: str, answer: object, context: int | None) -> Model:
    """`answer` is that of /api/show, and `context` the configured size."""
    shown = _read(_Shown, answer, "/api/show")
    facts = shown.model_info or {}
    architecture = str(facts.get("general.architecture"))
    # A server that does not tell is sent everything, and refuses what it must.
    can = ["completion", "tools", "vision"] if shown.capabilities is None else shown.capabilities
    thinking = shown.thinking or (_THINKING.get(architecture, _SWITCH) if "thinking" in can else _Thinking())
    think = {_effort(value): value for value in sorted(thinking.values, key=bool)} if any(thinking.values) else {}
    default = next((effort for effort, value in think.items() if value == thinking.default), None)
    window = _context(shown, facts.get(f"{architecture}.context_length"), context)
    info = ModelInfo(name, context_window=window, efforts=tuple(think), default_effort=default, images="vision" in can)
    return Model(info, "completion" in can, "tools" in can, think, _stops(shown))


def _read(shape: type[Shape], answer: object, path: str) -> Shape:
    try:
        return shape.model_validate(answer)
    except ValidationError as error:
        raise malformed(f"{path} is not Ollama's ({describe_invalid(error)})") from None


def _effort(value: bool | str) -> str:
    return value if isinstance(value, str) else "on" if value else "off"


def _context(shown: _Shown, limit: object, configured: int | None) -> int:
    limit = limit if isinstance(limit, int) and limit > 0 else None
    own = re.search(r"^num_ctx +([1-9]\d*)$", shown.parameters or "", re.MULTILINE)
    # A cloud model takes none of this machine's memory.
    wanted = configured or (shown.remote_host and limit) or (own and int(own[1])) or _server_default()
    return min(wanted, limit or wanted)


def _server_default() -> int:
    value = os.environ.get("OLLAMA_CONTEXT_LENGTH", "").strip().strip("\"'") or "0"
    if not value.isdecimal():
        raise LlmError("OLLAMA_CONTEXT_LENGTH must be a number of tokens, such as 32768.", "INVALID_ENDPOINT")
    return int(value) or DEFAULT_CONTEXT


def _stops(shown: _Shown) -> list[str]:
    stops = []
    for quoted in re.findall(r'^stop +(".*")$', shown.parameters or "", re.MULTILINE):
        with suppress(ValueError):  # Go's quoting is JSON's, but for control characters.
            stops.append(json.loads(quoted))
    return stops
