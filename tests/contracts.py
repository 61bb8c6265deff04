"""The kind of contract in .importlinter that import-linter lacks."""

import ast
from collections.abc import Iterator
from pathlib import Path

from importlinter import Contract, ContractCheck, output

ROOT = Path(__file__).parents[1]


def sources() -> Iterator[tuple[str, Path]]:
    for folder in ROOT.glob("packages/*/src"):
        for path in folder.rglob("*.py"):
            yield ".".join(path.relative_to(folder).with_suffix("").parts).removesuffix(".__init__"), path


def exports(tree: ast.Module) -> list[str]:
    lists = (node for node in tree.body if isinstance(node, ast.Assign) and ast.unparse(node.targets[0]) == "__all__")
    return next((ast.literal_eval(node.value) for node in lists), [])


def imports(tree: ast.Module) -> Iterator[tuple[int, str, str | None]]:
    """The line, module and name of each absolute import. A whole module has no name."""
    for node in ast.walk(tree):
        if isinstance(node, ast.Import):
            yield from ((node.lineno, alias.name, None) for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and not node.level:
            yield from ((node.lineno, node.module, alias.name) for alias in node.names)


class PublicNames(Contract):
    """A package takes from another only what a module of it lists in `__all__`."""

    def check(self, graph, verbose, **_):
        modules = {name: (path, ast.parse(path.read_bytes())) for name, path in sources()}
        public = {name: exports(tree) for name, (_, tree) in modules.items()}
        broken = []
        for importer, (path, tree) in sorted(modules.items()):
            for line, module, name in imports(tree):
                if module not in public or module.partition(".")[0] == importer.partition(".")[0]:
                    continue
                whole = f"{module}.{name}" if name else module
                if name not in public[module] and not public.get(whole):
                    broken.append(f"{path.relative_to(ROOT)}:{line}: {whole} is not public: see `__all__`.")
        return ContractCheck(kept=not broken, metadata={"broken": broken})

    def render_broken_contract(self, check):
        for line in check.metadata["broken"]:
            output.print_error(line, bold=False)
