"""Sphinx's settings. The site is the repository's Markdown, laid out as on GitHub, so that links work in both."""

import re
import shutil
from pathlib import Path

from pygments.lexers.data import JsonLexer, YamlLexer
from sphinx.application import Sphinx

project = html_title = "dsh for Python"
root_doc = "README"
include_patterns = ["*.md", "docs/**.md", "packages/*/README.md"]
exclude_patterns = [".*"]

extensions = ["myst_parser", "sphinxcontrib.mermaid"]
myst_fence_as_directive = ["mermaid"]
myst_heading_anchors = 4
smartquotes = False  # It would turn --option into a dash.

html_theme = "furo"
html_copy_source = html_show_copyright = html_use_index = False


def toctree(pages: list[str], caption: str = "") -> str:
    options = [":hidden:", ":glob:", *([f":caption: {caption}"] if caption else [])]
    return "\n".join(["", "```{toctree}", *options, "", *pages, "```", ""])


def add_navigation(app: Sphinx, page: str, source: list[str]) -> None:
    """The sidebar is the README's table of pages. Sphinx warns of a page that the table lacks."""
    if page == root_doc:
        for caption, cell in re.findall(r"(?m)^\| (.+?) \| (.+) \|$", source[0].partition("\n## Manual\n")[2]):
            if pages := re.findall(r"\]\((?!packages/)([\w/-]+)\.md\)", cell):
                source[0] += toctree(pages, caption)
        source[0] += toctree(["packages/*/README"], "Packages")
    elif page == "docs/api":
        source[0] += toctree(re.findall(r"\]\((api/.+?)\.md\)", source[0]))


def add_index(app: Sphinx, error: Exception | None) -> None:
    if error is None:
        shutil.copy(Path(app.outdir, f"{root_doc}.html"), Path(app.outdir, "index.html"))


def setup(app: Sphinx) -> None:
    app.add_lexer("jsonc", JsonLexer)
    app.add_lexer("jsonl", YamlLexer)  # An example starts with a comment that names its file.
    app.connect("source-read", add_navigation)
    app.connect("build-finished", add_index)
