"""Write api.md and api/ from the docstrings of the public names: `python docs/generate_api.py`."""

import shutil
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
    names = (decorator.callable_path.rpartition(".")[2] for decorator in member.decorators)
    return "".join(f"@{name}\n" for name in names if name in MARKS)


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


def attribute(member: griffe.Attribute) -> str:
    """One list item. What `__init__` assigns is no default."""
    default = member.value if "class-attribute" in member.labels else None
    text = declaration(member.name, member.annotation, None) + (f" = {default}" if default else "")
    return f"- `{text}`" + (
        f": {doc}".replace("\n", "\n  ").replace("  \n", "\n") if (doc := docstring(member)) else ""
    )


def members(cls: griffe.Class, public: set[str]) -> Iterator[griffe.Object]:
    """Its own, and those of bases that have no entry."""
    inherited = (resolved(member) for member in cls.inherited_members.values())
    for member in [*(one for one in inherited if one.parent.path not in public), *cls.members.values()]:
        written_init = member.name == "__init__" and member.lineno  # A dataclass's repeats its fields.
        if member.is_alias or member.name == "model_config":
            continue
        if written_init or member.name in PROTOCOLS or not member.name.startswith("_"):
            yield member


def entry(name: str, member: griffe.Object, public: set[str]) -> Iterator[str]:
    yield from (f"## `{name}`", code(member, name), docstring(member))
    if isinstance(member, griffe.Class):
        inside = list(members(member, public))
        yield "\n".join(attribute(one) for one in inside if isinstance(one, griffe.Attribute))
        for one in inside:
            if not isinstance(one, griffe.Attribute):
                yield from (f"### `{name}.{one.name}`", code(one, one.name), docstring(one))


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
