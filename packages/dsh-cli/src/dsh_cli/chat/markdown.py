"""Markdown as rows of styled text. HTML stays text, and a link shows its address."""

from collections.abc import Iterable

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode
from rich.text import Text

from ..terminal import plain
from .paint import hang, laid_out, text, wrap

_INLINE = {"em": "italic", "strong": "bold", "s": "strike", "code_inline": "cyan", "link": "underline"}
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
        rows += [Text()] * (spaced and bool(rows)) + _block(node, max(width, 8))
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
    content = Text.assemble(*map(_inline, node.children), style=style) if node.children else text(node.content, style)
    address = _parser.normalizeLinkText(str(node.attrs.get("href") or node.attrs.get("src") or ""))
    return Text.assemble(content, text(f" ({address})", "dim")) if address not in ("", content.plain) else content


def _code(code: str, language: str) -> list[Text]:
    """With no margin and no wrapping, so that it can be copied."""
    from rich.syntax import Syntax

    lines = (code := plain(code)).split("\n")
    if not language or max(map(len, lines)) > _LONGEST_HIGHLIGHTED:
        return [Text(line, "cyan") for line in lines]
    highlighted = Syntax("", language, theme="ansi_dark").highlight(code)
    return list(highlighted.split(allow_blank=True))[: len(lines)]


def _table(node: SyntaxTreeNode, width: int) -> list[Text]:
    from rich import box
    from rich.table import Table

    head, *body = [row.children for part in node.children for row in part.children]
    if width < len(head) * 6:  # Columns this narrow would lose text.
        rows = (Text(" | ").join(map(_inline, row)) for row in (head, *body))
        return [line for row in rows for line in wrap(row, width)]
    table = Table(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, border_style="dim")
    for cell in head:
        right = cell.attrs.get("style") == "text-align:right"
        table.add_column(_inline(cell), overflow="fold", justify="right" if right else "left")
    for row in body:
        table.add_row(*map(_inline, row))
    return laid_out(table, width)
