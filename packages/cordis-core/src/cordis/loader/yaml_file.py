"""Read a YAML 1.2 file into plain, located values. Nothing in it is ever run."""

import re
from dataclasses import replace
from pathlib import Path

from ruamel.yaml import YAML
from ruamel.yaml.error import MarkedYAMLError, YAMLError
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode

from ..errors import ConfigError, masked
from .located import REQUIRED, Env, LocatedDict, Origin

MAX_BYTES = 1 << 20
MAX_VALUES = 200_000
"""Counted with aliases expanded, which is what stops an alias bomb."""

_CORE = "tag:yaml.org,2002:"
_VARIABLE = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_UNTAGGED = re.compile(r"\$\{(\w+)(?::?-.*)?\}|\$([A-Z_][A-Z0-9_]+)|process\.env\.(\w+).*", re.ASCII)
_JS_ENV = re.compile(
    r"""process\.env\.(?P<name>[A-Za-z_]\w*)
        (?:\s*(?:\?\?|\|\|)\s*(?P<default>'[^'\\]*'|"[^"\\]*"|-?\d+(?:\.\d+)?|true|false|null))?""",
    re.ASCII | re.VERBOSE,
)


def read_yaml(path: Path) -> object:
    """The file's one document; `None` if it has only comments."""
    origin = Origin(str(path), folder=path.absolute().parent)
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
    except OSError as error:
        raise origin.error(f"Cannot read this file: {error.strerror}.") from None
    if len(data) > MAX_BYTES:
        raise origin.error(f"The file is over the limit of {MAX_BYTES >> 20} MiB.")
    yaml = YAML(typ="safe", pure=True)
    try:
        node = yaml.compose(data)
        return None if node is None else _Builder(yaml, origin).build(node)
    except MarkedYAMLError as error:
        # The library's own message quotes the line, which may hold a key.
        mark = error.problem_mark or error.context_mark
        raise replace(origin, line=mark and mark.line + 1).error(f"Not valid YAML: {_why(error, data)}") from None
    except YAMLError:
        raise origin.error("Not valid YAML: it holds bytes that are not text. Save it as UTF-8.") from None
    except RecursionError:
        raise origin.error("The values are nested too deeply, or an alias contains itself.") from None


def _why(error: MarkedYAMLError, data: bytes) -> str:
    problem = str(error.problem)
    if "another document" in problem:
        return "a second document starts here. Take out the `---`."
    if "'\\t'" in problem:
        return "it has a tab. Use spaces."
    if (at := data.find("\N{NO-BREAK SPACE}".encode())) >= 0:  # Pasted from a web page, and invisible.
        line = data.count(b"\n", 0, at) + 1
        return f"{problem}. Line {line} has a no-break space; type a plain one."
    return f"{problem}."


class _Builder:
    def __init__(self, yaml: YAML, origin: Origin) -> None:
        self._yaml = yaml
        self._origin = origin
        self._count = 0

    def _at(self, node: Node) -> Origin:
        return Origin(self._origin.layer, node.start_mark.line + 1, self._origin.folder)

    def build(self, node: Node) -> object:
        self._count += 1
        if self._count > MAX_VALUES:
            raise self._origin.error(f"With its aliases expanded, the file has over {MAX_VALUES:,} values.")
        tag = str(node.tag)
        if tag == "!env":
            return self._env(node)
        if tag in ("!js", f"{_CORE}js"):
            return self._js(node, tag)
        kind = tag.removeprefix(_CORE)
        if isinstance(node, MappingNode) and kind == "map":
            return self._mapping(node)
        if isinstance(node, SequenceNode) and kind == "seq":
            return [self.build(item) for item in node.value]
        if isinstance(node, ScalarNode) and kind in ("str", "timestamp", "value"):
            if not node.style and (found := _UNTAGGED.fullmatch(node.value)):
                name = masked(found[found.lastindex or 0])
                raise self._at(node).error(f"To read a variable, write !env {name}. To mean this very text, quote it.")
            return node.value  # A date is text here, as in `api_version: 2024-10-21`.
        if isinstance(node, ScalarNode) and kind in ("null", "bool", "int", "float"):
            try:
                return self._yaml.constructor.construct_object(node)
            except (ValueError, KeyError):
                raise self._at(node).error(f"This is not a valid {kind}.") from None
        raise self._at(node).error(f"Unknown tag {tag.replace(_CORE, '!!')}. The only tag is !env.")

    def _mapping(self, node: MappingNode) -> LocatedDict:
        result = LocatedDict(self._at(node))
        merged: list[object] = []
        for key_node, value_node in node.value:
            at, key = self._at(key_node), key_node.value
            if not isinstance(key_node, ScalarNode):
                raise at.error("A key must be plain text. Quote a value that starts with { or [.")
            value = self.build(value_node)
            if value is None and not key_node.style and node.flow_style and (joined := re.match(r"\w+[:=]", key)):
                # The rest is a value, perhaps a secret, which errors would show as a key.
                raise at.error(f"Write `{joined[0][:-1]}: VALUE`, with a colon and a space.")
            if key_node.tag == f"{_CORE}merge":
                merged += value if isinstance(value, list) else [value]
            elif key in result:
                raise at.error(f"The key {key!r} is given twice; first on line {result.origins[key].line}.")
            else:
                result[key], result.origins[key] = value, at
        for other in merged:
            if not isinstance(other, LocatedDict):
                raise result.origin.error("<< can merge only mappings.")
            for key in [key for key in other if key not in result]:
                result[key], result.origins[key] = other[key], other.origins[key]
        return result

    def _env(self, node: Node) -> Env:
        name, default = node.value, REQUIRED
        if isinstance(node, SequenceNode) and len(node.value) == 2:
            name, default = map(self.build, node.value)
        if not isinstance(name, str) or not _VARIABLE.fullmatch(name) or isinstance(default, Env):
            raise self._at(node).error("Write !env NAME or !env [NAME, default], with a variable's name.")
        return Env(name, default, self._at(node))

    def _js(self, node: Node, tag: str) -> Env:
        source = node.value.strip() if isinstance(node, ScalarNode) else ""
        match = _JS_ENV.fullmatch(source)
        if match is None or tag == "!js":
            raise self._js_error(node, source)
        literal = match["default"]
        if literal is None:
            return Env(match["name"], REQUIRED, self._at(node))
        default = literal[1:-1] if literal[0] in "'\"" else YAML(typ="safe", pure=True).load(literal)
        return Env(match["name"], default, self._at(node))

    def _js_error(self, node: Node, source: str) -> ConfigError:
        found = _JS_ENV.search(source)
        name = found["name"] if found else "NAME"
        return self._at(node).error(f"Config is never run as code. Write !env {name} or !env [{name}, default].")
