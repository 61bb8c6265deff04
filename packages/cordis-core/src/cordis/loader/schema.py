"""JSON Schemas of config, for editors and for generated docs."""

import ast
import inspect
import textwrap
from collections.abc import Iterable
from contextlib import suppress
from itertools import pairwise
from typing import Any

from pydantic import BaseModel
from pydantic.json_schema import GenerateJsonSchema, JsonSchemaValue, models_json_schema
from pydantic_core import core_schema

from ..config import PluginConfig, spellings
from .entry import Entry
from .rows import Row

Json = dict[str, Any]

_SETTABLE: Json = {
    "id": {"type": "string"},
    "name": {"type": "string"},
    "config": {},
    "disabled": {"type": ["boolean", "string"], "description": "true, false or !env NAME"},
    "inject": {"type": "array", "items": {"type": "string"}},
    "isolate": {"type": "object", "additionalProperties": {"anyOf": [{"const": True}, {"type": "string"}]}},
}


def _docstrings(model: type[BaseModel]) -> dict[str, str]:
    """The string under each field. Pydantic can read these too, but would do so at every start-up."""
    found = {}
    for cls in reversed(model.__mro__):
        if issubclass(cls, BaseModel) and cls is not BaseModel:
            with suppress(OSError, TypeError):  # It has no source.
                tree: Any = ast.parse(textwrap.dedent(inspect.getsource(cls)))
                for pair in pairwise(tree.body[0].body):
                    match pair:
                        case ast.AnnAssign(target=ast.Name(id=name)), ast.Expr(value=ast.Constant(value=str(text))):
                            found[name] = " ".join(text.split())
    return found


class _Documented(GenerateJsonSchema):
    def field_title_should_be_set(self, schema: object) -> bool:
        return False

    def handle_invalid_for_json_schema(self, schema: object, error_info: str) -> JsonSchemaValue:
        return {}

    def model_schema(self, schema: core_schema.ModelSchema) -> JsonSchemaValue:
        result = super().model_schema(schema)
        properties = result.get("properties", {})
        for name, text in _docstrings(schema["cls"]).items():
            properties.get(name, {}).setdefault("description", text)
        if issubclass(schema["cls"], PluginConfig):
            aliases = {name: others for name in properties if (others := spellings(name)[1:])}
            result["patternProperties"] = {f"^({'|'.join(aliases[name])})$": properties[name] for name in aliases}
            for name in [name for name in result.get("required", ()) if name in aliases]:
                result["required"].remove(name)
                result.setdefault("allOf", []).append({"anyOf": [{"required": [key]} for key in spellings(name)]})
        return result


def _config_schemas(entries: Iterable[Entry]) -> tuple[dict[str, Json], Json]:
    """A reference to the schema of each row's config, by id, and the definitions that they point to."""
    models = {
        entry.row.id: entry.plugin.config_model for entry in entries if entry.plugin and entry.plugin.config_model
    }
    refs, shared = models_json_schema(
        [(model, "validation") for model in models.values()], schema_generator=_Documented
    )
    return {id: refs[model, "validation"] for id, model in models.items()}, shared.get("$defs", {})


def patch_schema(rows: Iterable[Row], entries: Iterable[Entry]) -> Json:
    """The schema of a patch file for this tree."""
    configs, definitions = _config_schemas(entries)
    inserted = {"type": "array", "items": {"$ref": "#/$defs/cordis-row"}}
    row = {**_SETTABLE, "group": {"type": "boolean"}, "discover": {"type": "string"}}
    patch = {**_SETTABLE, "id": {"type": "string", "examples": [row.id for row in rows]}, "insert": inserted}
    by_id = [
        {"if": {"properties": {"id": {"const": id}}, "required": ["id"]}, "then": {"properties": {"config": config}}}
        for id, config in configs.items()
    ]
    return {
        "$schema": "https://json-schema.org/draft/2020-12/schema",
        "title": "Cordis patch file",
        "type": ["array", "null"],
        "items": {
            "type": "object",
            "properties": patch,
            "additionalProperties": False,
            "allOf": [{"anyOf": [{"required": ["id"]}, {"required": ["insert"]}]}, *by_id],
        },
        "$defs": {**definitions, "cordis-row": {"type": "object", "properties": row, "additionalProperties": False}},
    }
