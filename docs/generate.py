"""Write config-reference.md from the Config classes of the installed dsh packages: `python docs/generate.py`."""

import asyncio
import json
from collections import defaultdict
from importlib.metadata import entry_points
from pathlib import Path
from typing import Any

from cordis import open_context
from cordis.loader import Loader

Json = dict[str, Any]

PAGE = Path(__file__).with_name("config-reference.md")
HEAD = """# Config reference

What each plugin takes under `config`. [Configuration](configuration.md) says where to write it. A key may also be
written in camelCase. `python docs/generate.py` makes this page from the `Config` classes; do not edit it.
"""
TYPES = {"string": "text", "boolean": "true or false", "object": "mapping"}
FORMATS = {"password": "secret", "path": "path"}


def offered(group: str) -> list[str]:
    return sorted(
        entry.name for entry in entry_points(group=group) if entry.dist and entry.dist.name.startswith("dsh-")
    )


async def survey() -> tuple[dict[str, list[str]], Json]:
    """The ids under which bundles run each plugin, and the schema of a tree with them all. Nothing is started."""
    ids: dict[str, list[str]] = defaultdict(list, {name: [] for name in offered("cordis.plugins")})
    groups: set[str] = set()
    async with open_context() as ctx:
        for bundle in offered("cordis.bundles"):
            for row in Loader(ctx, bundle, None, []).rows:
                groups.update(filter(None, [row.discover]))
                ours = row.found_in is None or row.name in offered(row.found_in)
                if row.is_plugin and ours and row.id not in ids[row.name]:
                    ids[row.name].append(row.id)
        rows = [*({"discover": group} for group in sorted(groups)), *({"name": name} for name in ids)]
        loader = Loader(ctx, None, None, [{"insert": rows}])
    if broken := [entry.problem for entry in loader.entries.values() if entry.plugin is None]:
        raise SystemExit("\n".join(map(str, broken)))
    return ids, loader.schema()


class Tables:
    """The tables of one plugin: its own keys, then each kind of mapping that they hold."""

    def __init__(self, definitions: Json, config: Json) -> None:
        self._definitions = definitions
        self._models = [self._resolve(config)]

    def lines(self) -> list[str]:
        tables = [(model["title"], self._rows(model)) for model in self._models]  # It grows as nested ones are met.
        lines = []
        for position, (title, rows) in enumerate(tables):
            lines += ["", f"**{title}**"] if position else []
            for other, shared in tables[1:]:
                if len(shared) > 4 and shared.keys() < rows.keys():
                    lines += ["", f"The keys of **{other}**, and:"]
                    rows = {key: row for key, row in rows.items() if row != shared.get(key)}
            lines += ["", "| Key | Type | Default | Meaning |", "| --- | --- | --- | --- |", *rows.values()]
        return lines

    def _rows(self, model: Json) -> dict[str, str]:
        rows = {}
        required = [*model.get("required", ()), *(one["anyOf"][0]["required"][0] for one in model.get("allOf", ()))]
        for key, field in model["properties"].items():
            default = "Required" if key in required else shown(field.get("default"))
            cells = [f"`{key}`", self._type(field), default, " ".join(field.get("description", "").split())]
            rows[key] = f"| {' | '.join(cell.replace('|', '&#124;') for cell in cells)} |"
        return rows

    def _resolve(self, schema: Json) -> Json:
        return self._definitions[schema["$ref"].rpartition("/")[2]] if "$ref" in schema else schema

    def _type(self, schema: Json) -> str:
        schema = self._resolve(schema)
        if schema.get("properties") and "title" in schema:
            if schema not in self._models:
                self._models.append(schema)
            return f"**{schema['title']}**"
        if choices := schema.get("anyOf") or schema.get("oneOf"):
            return " or ".join(dict.fromkeys(self._type(one) for one in choices if one.get("type") != "null"))
        if "enum" in schema or "const" in schema:
            return ", ".join(map(shown, schema.get("enum") or [schema["const"]]))
        if schema.get("type") == "array":
            return f"list of {self._type(schema.get('items', {}))}"
        if isinstance(values := schema.get("additionalProperties"), dict):
            return f"mapping to {self._type(values)}"
        kind = schema.get("type", "anything")
        return str(FORMATS.get(schema.get("format", "")) or TYPES.get(kind, kind))


def shown(value: object) -> str:
    if value is None or value == {}:
        return ""
    if isinstance(value, list):
        return ", ".join(map(shown, value))
    bare = isinstance(value, str) and value.split() == [value]
    return f"`{value if bare else json.dumps(value, ensure_ascii=False)}`"


def render() -> str:
    ids, schema = asyncio.run(survey())
    rules = [rule for rule in schema["items"]["allOf"] if "if" in rule]
    configs = {rule["if"]["properties"]["id"]["const"]: rule["then"]["properties"]["config"] for rule in rules}
    lines, plain = [HEAD.rstrip()], []
    for title, name in sorted((", ".join(rows) or name, name) for name, rows in ids.items()):
        tables = Tables(schema["$defs"], configs[name]).lines() if name in configs else []
        if len(tables) <= 3:
            plain.append(f"`{title}`")
            continue
        lines += ["", f"## {title}"]
        if not ids[name]:
            lines += ["", f"No bundle runs it: `insert` a row with `name: {name}`."]
        elif title != name:
            lines += ["", f"The plugin `{name}`."]
        lines += tables
    return "\n".join([*lines, "", "## No settings", "", ", ".join(plain), ""])


if __name__ == "__main__":
    PAGE.write_text(render(), "utf-8")
