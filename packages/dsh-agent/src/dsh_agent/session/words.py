"""What search sees of a log, the same for every store."""

import re
from bisect import bisect_left
from functools import partial
from unicodedata import category, normalize

from pydantic_core import from_json

from .event import DAMAGE, MESSAGE_EVENTS, Json
from .store import Record

SEARCHED_EVENTS = MESSAGE_EVENTS | {"session/title"}

# Thai, Lao, Myanmar, Khmer, kana, Han and Hangul: words are not set off by spaces, or carry endings.
_UNSPACED = (
    "[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3041-\u30fa\u30fc\u3400-\u9fff\uac00-\ud7af\U00020000-\U0003ffff]"
)
# With the vowel points of Hebrew and Arabic, which most writing leaves out.
_ACCENT = "[\u0300-\u036f\u0591-\u05bd\u05bf\u05c1\u05c2\u05c4\u05c5\u05c7\u064b-\u065f\u0670]"
_STROKED = str.maketrans("łøđħı", "lodhi")  # Unicode does not take these apart.
_PIECE = re.compile(r".{1,500}(?:\s|\Z)|.{1,500}", re.DOTALL)
_AROUND, _PART, _OVERLAP = 60, 4000, 600


def _is_letter(character: str) -> bool:
    """From Devanagari to Sinhala, most vowels are marks."""
    return character.isalnum() or ("\u0900" <= character <= "\u0dff" and category(character).startswith("M"))


class _Folded(dict[int, str]):
    """A table for `str.translate`, filled as characters are met. All that is not part of a word becomes a space."""

    def __missing__(self, code: int) -> str:
        bare = normalize("NFC", re.sub(_ACCENT, "", normalize("NFKD", chr(code)).casefold())).translate(_STROKED)
        self[code] = "".join(f" {c} " if re.match(_UNSPACED, c) else c if _is_letter(c) else " " for c in bare)
        return self[code]


_FOLDED = _Folded()


def _fold(text: str) -> str:
    # In pieces: normalising a run of combining marks takes time by the square of its length.
    return "".join([normalize("NFKC", piece[0]).translate(_FOLDED) for piece in _PIECE.finditer(text)])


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


def search_text(record: Record) -> str:
    """What a store indexes of a record: its words, without case or accents, with one or more spaces between them.

    Each CJK character is a word, so any run of them is a phrase. A damaged record has none.
    """
    try:
        return _fold(_text(record))
    except DAMAGE:
        return ""  # Opening its session reports the damage; the others can still be found.


def phrases_of(query: str) -> list[list[str]]:
    """Each "quoted part" of a query is a phrase, and so is each other run of text between spaces."""
    parts = (quoted or bare for quoted, bare in re.findall(r'["“]([^"“”]*)["”]|(\S+)', query))
    return [words for part in parts if (words := _fold(part).split())]


def snippet(record: Record, phrase: list[str]) -> str:
    text = _text(record)
    start = max(0, _position(text, phrase) - _AROUND)
    end = start + 3 * _AROUND
    return f"{'…' if start else ''}{' '.join(text[start:end].split())}{'…' if end < len(text) else ''}"


def _position(text: str, phrase: list[str]) -> int:
    """Folding changes a text's length, so this finds the part that has the phrase, and then the place in that."""
    wanted = re.compile(" " + " +".join(map(re.escape, phrase)))
    for start in range(0, len(text), _PART):
        part = text[start : start + _PART + _OVERLAP]
        if found := wanted.search(f" {_fold(part)}"):
            return start + bisect_left(range(len(part)), found.start(), key=partial(_folded_length, part))
    return 0


def _folded_length(text: str, end: int) -> int:
    return len(_fold(text[:end]))
