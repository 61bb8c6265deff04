"""Write api.md and api/ from the docstrings of the public names: `python docs/generate_api.py`."""

import shutil
import textwrap
from collections.abc import Iterator
from pathlib import Path

import griffe
from griffe import ParameterKind

DOCS = Path(__file__).parent
PACKAGES = ["cordis", "dsh_llm", "dsh_wire", "dsh_testkit", "dsh_agent", "dsh_workspace", "dsh_base", "dsh_cli"]
INDEX = """# API reference

The public names of each module, which are those in its `__all__`. Anything else may change in any release.
`python docs/generate_api.py` makes these pages from the docstrings; do not edit them.

| Module | Holds |
| --- | --- |"""
WIDTH = 88
STARS = {ParameterKind.var_positional: "*", ParameterKind.var_keyword: "**"}
MARKS = {"abstractmethod", "asynccontextmanager", "classmethod", "contextmanager", "dataclass", "staticmethod"}
PROTOCOLS = {"__aenter__", "__aiter__", "__await__", "__call__", "__enter__", "__iter__"}

Members = dict[str, griffe.Object]


def resolved(member: griffe.Object | griffe.Alias) -> griffe.Object:
    return member.final_target if isinstance(member, griffe.Alias) else member


def public_modules() -> dict[griffe.Module, Members]:
    """Each module with an `__all__`, and those of its names that no module before it offers."""
    loader = griffe.GriffeLoader(search_paths=sorted(DOCS.parent.glob("packages/*/src")), allow_inspection=False)
    found: dict[griffe.Module, Members] = {}
    seen: set[str] = set()

    def visit(module: griffe.Module) -> None:
        offered = {str(name): resolved(module[str(name)]) for name in module.exports or ()}
        if new := {name: one for name, one in offered.items() if one.path not in seen and not one.is_module}:
            found[module] = new
            seen.update(one.path for one in new.values())
        for _, child in sorted(module.members.items()):
            if isinstance(child, griffe.Module):
                visit(child)

    for package in [loader.load(name, try_relative_path=False) for name in PACKAGES]:
        visit(package)
    return found


def docstring(member: griffe.Object) -> str:
    """Its own, or that of the member which it overrides."""
    bases = member.parent.mro() if isinstance(member.parent, griffe.Class) else []
    versions = [member, *(base.members[member.name] for base in bases if member.name in base.members)]
    return next((version.docstring.value for version in versions if version.docstring), "")


def declaration(name: str, annotation: object, value: object) -> str:
    equals = " = " if annotation else "="
    return name + (f": {annotation}" if annotation else "") + (f"{equals}{value}" if value else "")


def signature(function: griffe.Function) -> str:
    parts: list[str] = []
    last = None
    for one in function.parameters:
        if last is ParameterKind.positional_only and one.kind is not last:
            parts.append("/")
        if one.kind is ParameterKind.keyword_only and last not in (one.kind, ParameterKind.var_positional):
            parts.append("*")
        stars, last = STARS.get(one.kind, ""), one.kind
        parts.append(declaration(stars + one.name, one.annotation, None if stars else one.default))
    parts += ["/"] if last is ParameterKind.positional_only else []
    head = f"{'async ' if 'async' in function.labels else ''}def {function.name}("
    tail = f") -> {function.returns}"
    line = head + ", ".join(parts) + tail
    return marks(function) + (line if len(line) <= WIDTH else "\n".join([head, *(f"    {p}," for p in parts), tail]))


def marks(member: griffe.Function | griffe.Class) -> str:
    """The decorators that matter to a caller."""
    return "".join(
        f"@{name}{'(kw_only=True)' if 'kw_only=True' in str(decorator.value) else ''}\n"
        for decorator in member.decorators
        if (name := decorator.callable_path.rpartition(".")[2]) in MARKS
    )


def code(member: griffe.Object, name: str) -> str:
    if isinstance(member, griffe.Function):
        text = "\n".join(map(signature, member.overloads or [member]))
    elif isinstance(member, griffe.Class):
        bases = ", ".join(base for base in map(str, member.bases) if not base.startswith("_"))
        text = f"{marks(member)}class {name}" + (f"({bases})" if bases else "")
    else:  # Only an alias's value is part of the interface.
        shown = member.value if member.annotation is None or str(member.annotation) == "TypeAlias" else None
        text = declaration(name, member.annotation, None) + (f" = {shown}" if shown else "")
    return f"```python\n{text}\n```"


def default(member: griffe.Attribute) -> object:
    """What `__init__` assigns is no default."""
    if "dataclass" in member.parent.labels and member.name in member.parent.parameters:
        return member.parent.parameters[member.name].default
    return member.value if "class-attribute" in member.labels else None


def item(member: griffe.Object) -> str:
    text = member.name
    if isinstance(member, griffe.Attribute):
        text = declaration(text, member.annotation, None) + (f" = {value}" if (value := default(member)) else "")
    return f"- `{text}`" + (f": {textwrap.indent(doc, '  ').lstrip()}" if (doc := docstring(member)) else "")


def is_shown(member: griffe.Object) -> bool:
    if member.name == "__init__":  # A dataclass's repeats its fields, and only the kernel calls a service's.
        return bool(member.lineno) and all(base.name != "Service" for base in member.parent.mro())
    if member.is_class or member.name == "model_config":  # A nested Config is in the config reference.
        return False
    if member.name == "inject":  # Only its definition matters to a caller.
        return member.parent.name == "Service"
    return member.name in PROTOCOLS or not member.name.startswith("_")


def entry(name: str, member: griffe.Object, public: set[str]) -> Iterator[str]:
    yield from (f"## `{name}`", code(member, name), docstring(member))
    if isinstance(member, griffe.Class):
        # What it inherits is shown here if the base has no entry of its own.
        inherited = [one for one in map(resolved, member.inherited_members.values()) if one.parent.path not in public]
        shown = [one for one in [*inherited, *member.members.values()] if not one.is_alias and is_shown(one)]
        methods = [one for one in shown if one.is_function and not one.name.startswith("test_")]
        yield "\n".join(item(one) for one in shown if one not in methods)
        for method in methods:
            yield from (f"### `{name}.{method.name}`", code(method, method.name), docstring(method))


def undocumented() -> list[str]:
    """The public names that have no docstring."""
    modules = public_modules().items()
    return [f"{module.path}.{name}" for module, names in modules for name, one in names.items() if not one.docstring]


def render() -> dict[Path, str]:
    modules = public_modules()
    public = {member.path for names in modules.values() for member in names.values()}
    pages, index = {}, [INDEX]
    for module, names in modules.items():
        blocks = [f"# `{module.path}`", docstring(module)]
        blocks += [block for name, member in names.items() for block in entry(name, member, public)]
        pages[DOCS / "api" / f"{module.path}.md"] = "\n\n".join(filter(None, blocks)) + "\n"
        summary = " ".join(docstring(module).partition("\n\n")[0].split())
        index.append(f"| [`{module.path}`](api/{module.path}.md) | {summary} |")
    return {DOCS / "api.md": "\n".join(index) + "\n", **pages}


if __name__ == "__main__":
    fresh = render()
    shutil.rmtree(DOCS / "api", ignore_errors=True)
    (DOCS / "api").mkdir()
    for path, text in fresh.items():
        path.write_text(text, "utf-8")
