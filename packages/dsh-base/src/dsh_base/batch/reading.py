"""Read tasks as people write them, and say what is wrong with each."""

import json
import os
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import partial
from typing import Any, TextIO, TypeAlias

from cordis import suggest
from dsh_agent import AgentError
from dsh_agent.tasks import Task
from dsh_llm import well_formed

Tasks: TypeAlias = str | os.PathLike[str] | Iterable[Task | Mapping[str, Any] | str]

MAX_LINE_CHARS = 32 << 20
MAX_ID_CHARS = 1000
MAX_META_DEPTH = 100
"""A result that is nested twice as deep could not be read back."""
STDIN = "/dev/stdin"

_FIELDS = Task.__match_args__


def invalid(message: str) -> AgentError:
    return AgentError(message, "INVALID_TASKS")


def from_file(path: str) -> Iterator[tuple[int, Task | str]]:
    """Each line's number, and its task or what is wrong with it."""
    try:
        source = os.dup(0) if path == STDIN else path  # A socket, as Node gives its children, cannot be opened by name.
        with open(source, encoding="utf-8-sig", errors="surrogateescape") as file:
            yield from _lines(path, file)
    except OSError as error:
        raise invalid(f"Cannot read {path}: {error.strerror}.") from None


def _lines(path: str, file: TextIO) -> Iterator[tuple[int, Task | str]]:
    for number, line in enumerate(iter(partial(file.readline, MAX_LINE_CHARS + 2), ""), 1):
        if len(line) > MAX_LINE_CHARS + 1:
            raise invalid(f"{path}:{number}: The line is over the limit of {MAX_LINE_CHARS:,} characters.")
        if line := line.lstrip("\ufeff").strip():  # Files that were joined have a BOM each.
            yield number, _checked(_parse, line)


def from_values(values: Iterable[object]) -> Iterator[tuple[int, Task | str]]:
    for number, value in enumerate(values, 1):
        if isinstance(value, Task):
            value = {name: getattr(value, name) for name in _FIELDS}
        yield number, _checked(_task, {"prompt": value} if isinstance(value, str) else value)


def _checked(read: Callable[[Any], Task], value: object) -> Task | str:
    try:
        return read(value)
    except RecursionError:
        return "It is nested too deeply."
    except ValueError as error:
        return str(error)


def _parse(line: str) -> Task:
    if well_formed(line) != line:
        raise ValueError("It is not UTF-8 text. Save the file as UTF-8.")
    try:
        return _task(_DECODER.decode(line))
    except json.JSONDecodeError as error:
        problem = f"It is not JSON ({error.msg.removesuffix(' at').lower()} at column {error.colno})."
        raise ValueError(f"{problem} Write one whole object on each line.") from None


def _once(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    fields = dict(pairs)
    if len(fields) < len(pairs):
        [(twice, _)] = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"The key {twice[:60]!r} is given twice.")
    return fields


_DECODER = json.JSONDecoder(object_pairs_hook=_once, parse_constant=lambda name: None, strict=False)


def _task(fields: object) -> Task:
    if not isinstance(fields, Mapping):
        raise ValueError('A task is an object, such as {"prompt": "Hello"}, and each has a line of its own.')
    for key in fields:
        if key not in _FIELDS:
            advice = f"{suggest(str(key).lower(), _FIELDS)} Put data of your own under 'meta'."
            raise ValueError(f"Unknown key {str(key)[:60]!r}.{advice}")
    prompt, model, workspace, system = (_text(fields, key) for key in ("prompt", "model", "workspace", "system"))
    if prompt is None:
        raise ValueError("'prompt' is missing or empty.")
    if workspace is not None and "\0" in workspace:
        raise ValueError("'workspace' has a NUL character.")
    return Task(prompt, _id(fields.get("id")), model and model.strip(), workspace, system, _meta(fields.get("meta")))


def _text(fields: Mapping[str, object], key: str) -> str | None:
    """Tables that are exported as JSON have null or "" in their empty cells."""
    value = fields.get(key)
    value = os.fspath(value) if isinstance(value, os.PathLike) and key == "workspace" else value
    if value is not None and not isinstance(value, str):
        raise ValueError(f"{key!r} must be text, in quotes.")
    return well_formed(value) if value and not value.isspace() else None


def _id(value: object) -> str | int | None:
    if isinstance(value, float) and value.is_integer() and abs(value) < 1 << 53:
        return int(value)  # A data frame writes 7 as 7.0 if its column has a gap.
    if value is None or value == "":
        return None
    if isinstance(value, bool) or not isinstance(value, str | int) or len(str(value)) > MAX_ID_CHARS:
        raise ValueError(f"'id' must be a whole number, or text of up to {MAX_ID_CHARS:,} characters.")
    return well_formed(value) if isinstance(value, str) else value


def _meta(value: object) -> object:
    try:
        value = value and json.loads(well_formed(json.dumps(value, ensure_ascii=False)), parse_constant=lambda _: None)
    except TypeError as error:
        raise ValueError(f"'meta' must be JSON: {error}.") from None
    level = [value]
    for _ in range(MAX_META_DEPTH + 1):
        if not (nested := [item for item in level if isinstance(item, dict | list)]):
            return value
        level = [inner for item in nested for inner in (item.values() if isinstance(item, dict) else item)]
    raise ValueError(f"'meta' is nested more than {MAX_META_DEPTH} deep.")
