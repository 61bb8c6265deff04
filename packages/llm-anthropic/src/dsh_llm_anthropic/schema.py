"""Fit a JSON Schema to the subset that Claude's structured output takes."""

import json
from collections.abc import Mapping
from graphlib import CycleError, TopologicalSorter
from typing import Any

from .replay import Json

_KEPT = {"type", "title", "description", "required", "enum", "const", "$ref"}
_FORMATS = {"date-time", "time", "date", "duration", "email", "hostname", "uri", "ipv4", "ipv6", "uuid"}
_SHAPES = {"type", "enum", "const", "$ref", "anyOf", "oneOf", "allOf"}


class _InexpressibleError(Exception):
    pass


def strict_schema(schema: Mapping[str, Any]) -> Json | None:
    """Objects are closed, and limits such as `minimum` move into descriptions.

    `None` if the subset would rule out the answers that are wanted: for a map, a tuple, any value, or recursion.
    """
    refs: dict[str, set[str]] = {}
    try:
        strict = _fit(schema, "#", refs)
        TopologicalSorter(refs).prepare()
    except (_InexpressibleError, CycleError):
        return None
    return strict


def _fit(schema: object, owner: str, refs: dict[str, set[str]]) -> Json:
    if (
        not isinstance(schema, Mapping)
        or not _SHAPES & schema.keys()
        or {"prefixItems", "patternProperties"} & {*schema}
    ):
        raise _InexpressibleError
    strict: Json = {}
    limits: Json = {}
    for key, value in schema.items():
        if key in ("$defs", "definitions"):
            strict[key] = {name: _fit(inner, f"#/{key}/{name}", refs) for name, inner in value.items()}
        elif key == "properties":
            strict[key] = {name: _fit(inner, owner, refs) for name, inner in value.items()}
        elif key in ("anyOf", "oneOf", "allOf"):
            strict["anyOf" if key == "oneOf" else key] = [_fit(inner, owner, refs) for inner in value]
        elif key == "items":
            strict[key] = _fit(value, owner, refs)
        elif key in _KEPT or (key == "format" and value in _FORMATS) or (key == "minItems" and value in (0, 1)):
            strict[key] = value
        elif key not in ("additionalProperties", "discriminator", "$schema"):
            limits[key] = value
    if "$ref" in schema:
        refs.setdefault(owner, set()).add(schema["$ref"])
    if "object" in schema.get("type", ()):
        extra = schema.get("additionalProperties", True)
        if isinstance(extra, Mapping) or (extra and not schema.get("properties")):
            raise _InexpressibleError
        strict["additionalProperties"] = False
    if limits:
        strict["description"] = f"{strict.get('description', '')} {json.dumps(limits, ensure_ascii=False)}".lstrip()
    return strict
