"""Markdown to HTML that is safe to insert: no raw HTML, no image, and links only to the web and to mail."""

from __future__ import annotations

import re
import threading
import time
from collections.abc import Sequence
from functools import lru_cache
from html import escape
from typing import Any

from markdown_it import MarkdownIt
from markdown_it.renderer import RendererHTML
from markdown_it.token import Token
from pygments.lexer import Lexer
from pygments.lexers import get_lexer_by_name
from pygments.token import Comment, Generic, Keyword, Name, Number, Operator, String
from pygments.util import ClassNotFound

_LINK = re.compile(r"https?://|mailto:", re.IGNORECASE)
_NEW_TAB = 'target="_blank" rel="noopener noreferrer"'
# Lexers are regular expressions, and some take far more than linear time on a huge input.
_MAX_CODE_CHARS = 100_000
_MAX_LINE_CHARS = 1000
_SECONDS_PER_BLOCK = 0.05
_SECONDS_PER_CHAR = 1e-5
_MAX_PARAGRAPH_CHARS = 20_000
_COLOURS = {
    **dict.fromkeys((Keyword, Operator.Word, Name.Tag), "k"),
    **dict.fromkeys((Number, Name.Constant, Name.Builtin, Name.Attribute, Name.Variable, Keyword.Constant), "n"),
    **dict.fromkeys((Name.Function, Name.Class, Name.Decorator, Generic.Heading, Generic.Subheading), "f"),
    String: "s",
    Comment: "c",
    Generic.Prompt: "c",
    Generic.Inserted: "i",
    Generic.Deleted: "d",
}


@lru_cache(maxsize=256)
def _lexer(language: str) -> Lexer | None:
    try:
        return get_lexer_by_name(language, stripnl=False, ensurenl=False) if language else None
    except ClassNotFound:
        return None


@lru_cache(maxsize=1024)
def _colour(kind: Any) -> str | None:
    return None if kind is None else _COLOURS.get(kind) or _colour(kind.parent)


def _highlight(code: str, language: str) -> str:
    small = len(code) <= _MAX_CODE_CHARS and max(map(len, code.split("\n"))) <= _MAX_LINE_CHARS
    if not small or (lexer := _lexer(language.lower())) is None:
        return escape(code)
    parts, done, deadline = [], 0, time.thread_time() + _SECONDS_PER_BLOCK + len(code) * _SECONDS_PER_CHAR
    for kind, text in lexer.get_tokens(code):
        if not code.startswith(text, done) or time.thread_time() > deadline:  # The rest stays plain.
            break
        parts.append(f'<span class="t{colour}">{escape(text)}</span>' if (colour := _colour(kind)) else escape(text))
        done += len(text)
    return "".join(parts) + escape(code[done:])


class _Renderer(RendererHTML):
    def fence(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        token = tokens[idx]
        language = "".join(token.info.split()[:1])[:40]
        head = "" if token.meta.get("continued") else f"<header><span>{escape(language)}</span></header>"
        return f'<div class="code">{head}<pre><code>{_highlight(token.content, language)}</code></pre></div>'

    code_block = fence

    def link_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        target = str(tokens[idx].attrs["href"])
        if _LINK.match(target):
            return f'<a href="{escape(target)}" title="{escape(target)}" {_NEW_TAB}>'
        return f'<a title="{escape(target)}">'

    def image(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """A link, because loading it would tell its server whatever the address holds."""
        target, label = str(tokens[idx].attrs["src"]), escape(tokens[idx].content)
        if _LINK.match(target):
            return f'<a href="{escape(target)}" title="{escape(target)}" {_NEW_TAB}>{label or escape(target)}</a>'
        return label

    def th_open(self, tokens: Sequence[Token], idx: int, options: Any, env: Any) -> str:
        """The page's policy refuses a `style`."""
        side = str(tokens[idx].attrs.get("style", "")).removeprefix("text-align:")
        return f'<{tokens[idx].tag} class="{side}">' if side else f"<{tokens[idx].tag}>"

    td_open = th_open


def _cut_paragraphs(state: Any) -> None:
    """Inline parsing takes more than linear time, so a huge paragraph is parsed in parts."""
    tokens: list[Token] = []
    for token in state.tokens:
        while token.type == "inline" and len(token.content) > _MAX_PARAGRAPH_CHARS:
            cut = break_before(token.content, _MAX_PARAGRAPH_CHARS)
            tokens.append(token.copy(content=token.content[:cut], children=[]))
            tokens.append(Token("text", "", 0, content=" " * token.content[cut - 1].isspace()))
            token.content = token.content[cut:]
        tokens.append(token)
    state.tokens[:] = tokens


def _lone_bracket(state: Any, silent: bool) -> bool:
    """With no "]" after it, as in a coloured log, a "[" is text. The link rule would search on from each one."""
    if state.src[state.pos] != "[" or state.src.rfind("]", state.pos) >= 0:
        return False
    if not silent:
        state.pending += "["
    state.pos += 1
    return True


def break_before(text: str, limit: int) -> int:
    """Where to cut: after a line if one ends in the second half, else after a word."""
    return text.rfind("\n", limit // 2, limit) + 1 or text.rfind(" ", limit // 2, limit) + 1 or limit


class _Parsers(threading.local):
    """One for each thread, because the link finder keeps state between calls."""

    def __init__(self) -> None:
        self.own = MarkdownIt("gfm-like", {"html": False, "breaks": True, "maxNesting": 50}, renderer_cls=_Renderer)
        self.own.core.ruler.after("block", "cut-paragraphs", _cut_paragraphs)
        self.own.inline.ruler.before("link", "lone-bracket", _lone_bracket)
        if self.own.linkify is not None:
            self.own.linkify.set({"fuzzy_link": False, "fuzzy_email": False})  # Or setup.py would be a site.


_parsers = _Parsers()


def parse(text: str) -> list[Token]:
    return _parsers.own.parse(text)


def render(tokens: Sequence[Token]) -> str:
    return str(_parsers.own.renderer.render(tokens, _parsers.own.options, {}))
