"""Markdown as rows of styled text. HTML stays text, and a link shows its address."""

from collections.abc import Iterable
from itertools import zip_longest

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.text import Text

from ..safe_text import plain
from .paint import NARROWEST, hang, text, wrap

_INLINE = {"em": "italic", "strong": "bold", "s": "strike", "code_inline": "cyan", "link": "underline"}
_COLUMN_GAP = "   "
_DEEPEST = 30
_LONGEST_HIGHLIGHTED = 1000
"""Some lexers take quadratic time on a long line."""


def new_parser() -> MarkdownIt:
    # Definitions of links stay text, because the link may be on the screen already.
    options = {"html": False, "maxNesting": _DEEPEST}
    return MarkdownIt("commonmark", options).enable(["table", "strikethrough"]).disable("reference")


_parser = new_parser()


def render(source: str, width: int) -> list[Text]:
    tokens = _parser.parse(source)
    inline = (part for token in tokens for part in token.children or ())
    if any(token.level >= _DEEPEST - 1 for token in (*tokens, *inline)):  # The parser drops what lies deeper.
        return wrap(text(source.strip("\n")), width)
    return _blocks(SyntaxTreeNode(tokens).children, width)


def _blocks(nodes: Iterable[SyntaxTreeNode], width: int, *, spaced: bool = True) -> list[Text]:
    rows: list[Text] = []
    for node in nodes:
        rows += [Text()] * (spaced and bool(rows)) + _block(node, max(width, NARROWEST))
    return rows


def _block(node: SyntaxTreeNode, width: int) -> list[Text]:
    match node.type:
        case "heading":
            return wrap(_inline(node, "bold underline" if node.tag == "h1" else "bold"), width)
        case "fence" | "code_block":
            return _code(node.content.removesuffix("\n"), node.info.strip().partition(" ")[0])
        case "blockquote":
            return hang(Text("│ ", "dim"), _blocks(node.children, width - 2), Text("│ ", "dim"))
        case "bullet_list" | "ordered_list":
            rows = []
            for number, item in enumerate(node.children, int(node.attrs.get("start", 1))):
                mark = "• " if node.type == "bullet_list" else f"{number}. "
                rows += hang(Text(mark), _blocks(item.children, width - len(mark), spaced=False) or [Text()])
            return rows
        case "table":
            return _table(node, width)
        case "hr":
            return [Text("─" * min(width, 40), "dim")]
    return wrap(_inline(node), width)


def _inline(node: SyntaxTreeNode, style: str = "") -> Text:
    if node.type in ("softbreak", "hardbreak"):
        return Text("\n")
    style = _INLINE.get(node.type, style)
    if len(node.children) == 1 and not style and not node.attrs.keys() & {"href", "src"}:
        return _inline(node.children[0])
    content = Text.assemble(*map(_inline, node.children), style=style) if node.children else text(node.content, style)
    address = _parser.normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src") or ""))
    return Text.assemble(content, text(f" ({address})", "dim")) if address not in ("", content.plain) else content


def _code(code: str, language: str) -> list[Text]:
    """With no margin and no wrapping, so that it can be copied."""
    from rich.syntax import Syntax

    lines = (code := plain(code)).split("\n")
    if not language or max(map(len, lines)) > _LONGEST_HIGHLIGHTED:
        return [Text(line, "cyan") for line in lines]
    highlighted = Syntax("", language, theme="ansi_dark", tab_size=0).highlight(code)
    return list(highlighted.split(allow_blank=True))[: len(lines)]


def _table(node: SyntaxTreeNode, width: int) -> list[Text]:
    """Not rich's table, which takes several times as long, and may cut cells off."""
    grid = [[_inline(cell) for cell in row.children] for part in node.children for row in part.children]
    rights = [cell.attrs.get("style") == "text-align:right" for cell in node.children[0].children[0].children]
    wanted = [max(cell.cell_len for cell in column) for column in zip(*grid, strict=True)]
    room = width - len(_COLUMN_GAP) * (len(wanted) - 1)
    widest = next((n for n in range(width, NARROWEST - 1, -1) if sum(min(n, size) for size in wanted) <= room), None)
    if widest is None:
        return [row for cells in grid for row in wrap(Text(" | ").join(cells), width)]
    sizes, rows = [min(widest, size) for size in wanted], []
    for cells in grid:
        for parts in zip_longest(*map(wrap, cells, sizes), fillvalue=Text()):
            pieces: list[Text | str] = []
            for part, size, right in zip(parts, sizes, rights, strict=True):
                padding = " " * (size - part.cell_len)
                pieces += [padding, part, _COLUMN_GAP] if right else [part, padding, _COLUMN_GAP]
            rows.append(Text.assemble(*pieces, style="bold" if cells is grid[0] else ""))
            rows[-1].rstrip()
        if cells is grid[0]:
            rows.append(Text("─" * (sum(sizes) + width - room), "dim"))
    return rows
