"""Fit a tool's JSON Schema to Ollama, which drops a property's `$ref` and refuses a schema that is just `true`."""

import itertools
from collections.abc import Mapping

from dsh_llm import LlmError, ToolSchema

from .history import Json

MAX_PARTS = 10_000
"""Definitions that refer to each other grow exponentially as they are written out."""


def flat_parameters(tool: ToolSchema) -> Json:
    root, parts = tool.parameters, itertools.count(1)

    def inline(schema: object, defined: Mapping[str, object]) -> Json:
        if next(parts) > MAX_PARTS:
            reason = f"with each `$ref` written out, as Ollama needs, the schema of {tool.name!r} has over"
            raise LlmError.unsupported("tools", f"{reason} {MAX_PARTS:,} parts. Leave that tool out.")
        if not isinstance(schema, Mapping):
            return {}
        flat: Json = {}
        if (ref := schema.get("$ref", "")) in defined:
            # Inside itself, a recursive definition is only an object.
            flat |= inline(defined[ref], {**defined, ref: {"type": "object"}})
        for key, value in schema.items():
            if key == "properties":
                flat[key] = {name: inline(inner, defined) for name, inner in value.items()}
            elif key in ("anyOf", "oneOf"):  # It reads only the first of these.
                flat["anyOf"] = [inline(inner, defined) for inner in value]
            elif key == "items" and isinstance(value, Mapping):
                flat[key] = inline(value, defined)
            elif key not in ("$ref", "$defs", "definitions"):
                flat[key] = value
        return flat

    defined = {
        f"#/{key}/{name}": inner for key in ("$defs", "definitions") for name, inner in root.get(key, {}).items()
    }
    return {"type": "object", "properties": {}, **inline(root, defined)}
