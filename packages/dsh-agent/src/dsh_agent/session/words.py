"""What search sees of a log, the same for every store."""

import re
import unicodedata

from pydantic_core import from_json

from .event import MESSAGE_EVENTS, Json
from .store import Record

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words are not set off by spaces, or carry endings.
_UNSPACED = "\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff"
_WORD = re.compile(f"[{_UNSPACED}]|[^\\W_{_UNSPACED}]{{1,64}}")
_ACCENTS = re.compile("[\u0300-\u036f]")
_PIECE = re.compile(r".{1,500}(?:\s|\Z)|.{1,500}", re.DOTALL)
_AROUND = 60


def _fold(text: str) -> str:
    if text.isascii():
        return text.lower()
    # In pieces: normalising a run of combining marks takes time by the square of its length.
    bare = (_ACCENTS.sub("", unicodedata.normalize("NFKD", piece).casefold()) for piece in _PIECE.findall(text))
    return "".join([unicodedata.normalize("NFC", piece) for piece in bare])


def _text(record: Record) -> str:
    if record.type == "session/title":
        return str(from_json(record.data)["title"])
    if record.type not in MESSAGE_EVENTS:
        return ""
    data = from_json(record.data)
    return "" if "source" in data else _said(data["message"])


def _said(block: Json) -> str:
    if "content" in block:
        return "\n".join(filter(None, map(_said, block["content"])))
    if block["type"] != "tool-call":
        return str(block["text"]) if block["type"] == "text" else ""
    try:
        return _values(from_json(block["arguments"]))
    except ValueError:
        return str(block["arguments"])


def _values(value: object) -> str:
    """Without JSON's escapes, which would join a "\\n" to the next word."""
    parts = list(value.values()) if isinstance(value, dict) else value
    return " ".join(map(_values, parts)) if isinstance(parts, list) else str(value)


def search_words(record: Record) -> list[str]:
    """The words to index, without case or accents. Each CJK character is a word, so any run of them is a phrase."""
    return _WORD.findall(_fold(_text(record)))


def phrases_of(query: str) -> list[list[str]]:
    """Each "quoted part" of a query is a phrase, and so is each other run of text between spaces."""
    parts = (quoted or bare for quoted, bare in re.findall(r'["“]([^"“”]*)["”]|(\S+)', query))
    return [words for part in parts if (words := _WORD.findall(_fold(part)))]


def snippet(record: Record, phrase: list[str]) -> str:
    text = " ".join(_text(record).split())
    found = re.search(r"[\W_]*".join(map(re.escape, phrase)), _fold(text))
    start = max(0, found.start() - _AROUND) if found else 0
    end = start + 3 * _AROUND
    return f"{'…' if start else ''}{text[start:end]}{'…' if end < len(text) else ''}"
