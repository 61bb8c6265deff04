"""Which server serves a file, and what has changed in its files."""

import os
from posixpath import splitext

from cordis import PluginConfig
from dsh_agent import ToolError
from pydantic import Field

from ..subprocess import Subprocess


class Language(PluginConfig):
    extensions: dict[str, str]
    """Each file ending, such as `.py`, and the protocol's id for its language."""
    commands: list[tuple[str, ...]] = Field(min_length=1)
    """Servers that speak on standard input and output. The first that is installed is used."""


_TABLE = {
    "python": (
        ".py=python .pyi=python",
        "basedpyright-langserver --stdio, pyright-langserver --stdio, ty server, pylsp, jedi-language-server",
    ),
    "typescript": (
        ".ts=typescript .mts=typescript .cts=typescript .tsx=typescriptreact "
        ".js=javascript .mjs=javascript .cjs=javascript .jsx=javascriptreact",
        "typescript-language-server --stdio, vtsls --stdio",
    ),
    "go": (".go=go", "gopls"),
    "rust": (".rs=rust", "rust-analyzer"),
    "c": (".c=c .h=c .cc=cpp .cpp=cpp .cxx=cpp .hh=cpp .hpp=cpp", "clangd"),
    "ruby": (".rb=ruby", "ruby-lsp, solargraph stdio"),
    "shell": (".sh=shellscript .bash=shellscript", "bash-language-server start"),
}

_FIRST_INSTALLED = (
    'PATH=$1/.venv/bin:$1/node_modules/.bin:$PATH; shift; for name; do command -v "$name" && exit; echo; done'
)
_SKIPPED = ("-name", ".?*", "-o", "-name", "node_modules", "-o", "-name", "site-packages", "-o", "-name", "__pycache__")

CREATED, CHANGED, DELETED = 1, 2, 3


def language_of(path: str, configured: dict[str, Language]) -> tuple[str, Language]:
    defaults = {
        name: Language(
            extensions=dict(pair.split("=") for pair in endings.split()),
            commands=[tuple(command.split()) for command in commands.split(",")],
        )
        for name, (endings, commands) in _TABLE.items()
        if name not in configured
    }
    ending = splitext(path)[1]
    for name, language in (configured | defaults).items():
        if ending in language.extensions:
            return name, language
    raise ToolError(
        f"No language server is set up for {f'{ending} files' if ending else 'such a file'}. Use grep. "
        "The user can add one under `languages` in the config of tool-lsp.",
        "NO_LANGUAGE_SERVER",
    )


async def find_server(subprocess: Subprocess, root: str, name: str, language: Language) -> list[str]:
    """The project's own comes first. It is only looked for here; it runs confined."""
    programs = [command[0] for command in language.commands]
    found = await subprocess.run(["/bin/sh", "-c", _FIRST_INSTALLED, "sh", root, *programs], cwd=root, env={})
    for path, command in zip(os.fsdecode(found.stdout).split("\n"), language.commands, strict=False):
        if path:
            return [path, *command[1:]]
    raise ToolError(
        f"No language server for {name} is installed. Use grep, or ask the user to install one of: "
        f"{', '.join(programs)}.",
        "NO_LANGUAGE_SERVER",
    )


class Changes:
    """Servers leave it to their editor to watch files, and any command may have changed some."""

    def __init__(self, subprocess: Subprocess, root: str, language: Language) -> None:
        self._subprocess = subprocess
        names = [word for ending in (*language.extensions, ".toml", ".json") for word in ("-o", "-name", f"*{ending}")]
        self._find = ["find", root, "!", "-path", root, "(", *_SKIPPED, ")", "-prune", "-o", "(", *names[1:], ")"]
        self._since = ""
        self._files: set[str] = set()

    async def take(self) -> list[tuple[str, int]]:
        """Since the last time, by the clock of the files' machine."""
        again = ["-newerct", self._since, "-print0"] if self._since else []
        script = "date -u '+%Y-%m-%d %H:%M:%S UTC'; exec \"$@\""
        listed = await self._subprocess.run(["/bin/sh", "-c", script, "sh", *self._find, "-print0", *again])
        now, _, listing = os.fsdecode(listed.stdout).partition("\n")
        paths = listing.split("\0")[:-1]
        before, self._files, self._since = self._files, set(paths), now
        if not again:
            return []
        twice = {path for path, following in zip(paths, paths[1:], strict=False) if path == following}  # noqa: RUF007
        kinds = {CREATED: self._files - before, CHANGED: twice & before, DELETED: before - self._files}
        return [(path, kind) for kind, group in kinds.items() for path in sorted(group)]
