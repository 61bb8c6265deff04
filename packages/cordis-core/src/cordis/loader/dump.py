"""The composed rows as data or as YAML, with where each was written, and without secrets."""

import json
import re
from collections.abc import Iterator, Mapping
from typing import Any

from pydantic import BaseModel, SecretStr

from ..errors import HIDDEN, explain, masked
from .entry import Entry
from .located import REQUIRED, Env
from .rows import Row

# By name too, because a misspelt `api_key` is not marked as a secret by any model.
_SECRET_NAME = re.compile(r"(?!.*(env|tokens|field)$).*(key|secret|token|pass|auth|credential|cookie|headers)", re.I)
_URL_SECRETS = re.compile(r"(?<=://)[^/\s]*(?=@)|(?<=\?)\S*=\S*")


def describe(row: Row, entry: Entry | None) -> dict[str, Any]:
    """One row as JSON. An `!env` is shown as written, never as its value."""
    secrets = _secrets_of(entry)
    kind = {"discover": row.discover} if row.discover else {"name": row.name}
    fields = {
        key: _shown(getattr(row, key), secrets, hide=False) for key in row.set_by if key != "config" or row.is_plugin
    }
    source = f"discovered in {row.found_in}" if row.found_in else str(row.origin)
    set_by = {key: str(row.set_by[key]) for key in fields}
    return {"id": row.id, **kind, **fields, "parent": row.parent and row.parent.id, "from": source, "set_by": set_by}


def status(row: Row, entry: Entry | None) -> dict[str, Any]:
    fiber = entry.fiber if entry else None
    declared = [entry.plugin.provides] if entry and entry.plugin and entry.plugin.provides else []
    return {
        "id": row.id,
        "name": row.name,
        "origin": str(row.origin),
        "state": fiber.state.value if fiber else "failed" if entry else "disabled",
        "provides": (fiber and fiber.provides) or declared,
        "injects": entry.inject if entry else [],
        "waits_for": fiber.missing if fiber else [],
        "problem": (entry and entry.problem) or (explain(fiber.error) if fiber and fiber.error else None),
    }


def as_yaml(described: list[dict[str, Any]]) -> str:
    """Described rows for reading, with their layers as comments."""
    lines = []
    for row in described:
        lines.append(f"- id: {_flow(row['id'])}  # {row['from']}{', in ' + row['parent'] if row['parent'] else ''}")
        lines += [f"  {key}: {_flow(row[key])}" for key in ("name", "discover") if key in row]
        lines += [f"  {key}: {_flow(row[key])}  # {where}" for key, where in row["set_by"].items()]
    return "\n".join(lines)


def _secrets_of(entry: Entry | None) -> set[str]:
    if entry is None or entry.plugin is None:
        return set()
    if entry.error is not None:  # Its model cannot say which values are secret, so all text is.
        return {leaf for leaf in _leaves(entry.config) if isinstance(leaf, str)}
    leaves = _leaves(entry.plugin.validate(entry.config))
    return {leaf.get_secret_value() for leaf in leaves if isinstance(leaf, SecretStr)}


def _leaves(value: object) -> Iterator[object]:
    if isinstance(value, BaseModel | Mapping):
        value = list(dict(value).values())
    if isinstance(value, list | tuple):
        for item in value:
            yield from _leaves(item)
    else:
        yield value


def _shown(value: object, secrets: set[str], *, hide: bool) -> object:
    if isinstance(value, Env):
        name = masked(value.name)
        return {"!env": name if value.default is REQUIRED else [name, _shown(value.default, secrets, hide=hide)]}
    if isinstance(value, Mapping):
        return {
            masked(str(k)): _shown(v, secrets, hide=hide or bool(_SECRET_NAME.match(str(k)))) for k, v in value.items()
        }
    if isinstance(value, list | tuple):
        return [_shown(item, secrets, hide=hide) for item in value]
    if value is None or isinstance(value, bool):
        return value
    if hide or str(value) in secrets or str(value).startswith("sk-"):
        return HIDDEN
    if isinstance(value, int | float):
        return value
    return _URL_SECRETS.sub(HIDDEN, str(value)) if "://" in str(value) else str(value)


def _flow(value: object) -> str:
    if isinstance(value, dict):
        if list(value) == ["!env"]:
            return f"!env {_flow(value['!env'])}"
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    bare = isinstance(value, str) and re.fullmatch(r"(?!(?i:true|false|null)$)[A-Za-z][\w./-]*", value)
    return str(value) if bare else json.dumps(value, ensure_ascii=False)
