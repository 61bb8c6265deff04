"""A response's output items. Servers leave out indexes, change ids midway, and skip events."""

from dataclasses import dataclass, field
from typing import Any

from dsh_llm import ReplayState, well_formed

from .shapes import Part, WireItem

KINDS = ("message", "reasoning", "function_call")


@dataclass(slots=True)
class Item:
    kind: str
    block: int | None = None
    call_id: str = ""
    name: str = ""
    pieces: list[str] = field(default_factory=list)
    parts: set[tuple[str, int]] = field(default_factory=set)
    """The parts that have had text, by event type and index."""
    wire: WireItem = field(default_factory=WireItem)
    closed: bool = False

    @property
    def text(self) -> str:
        return well_formed("".join(self.pieces))

    def replayed(self) -> dict[str, Any] | None:
        """This reasoning as the server takes it back. An id or summary alone would give a 404."""
        wire = self.wire
        content = _parts("reasoning_text", wire.get("content"))
        if not content and any(name.startswith("response.reasoning_text") for name, _ in self.parts):
            content = _parts("reasoning_text", self.text)
        if not (content or wire.get("encrypted_content")):
            return None
        kept = {name: wire.get(name) for name in ("id", "encrypted_content", "signature", "format") if wire.get(name)}
        item = {"type": "reasoning", "summary": _parts("summary_text", wire.get("summary")), **kept}
        return {**item, "content": content} if content else item


def texts(parts: list[Part] | str | None) -> list[str]:
    found = [parts] if isinstance(parts, str) else [part.get("text") for part in parts or ()]
    return [well_formed(text) for text in found if text]


def _parts(kind: str, parts: list[Part] | str | None) -> list[dict[str, str]]:
    return [{"type": kind, "text": text} for text in texts(parts)]


class Items:
    def __init__(self) -> None:
        self.all: list[Item] = []
        self._by_kind: dict[str, list[Item]] = {kind: [] for kind in KINDS}
        self._at: dict[tuple[str, int | None, str | None], Item] = {}

    def add(self, kind: str, index: int | None, *ids: str | None) -> Item:
        item = Item(kind)
        self.all.append(item)
        self._by_kind[kind].append(item)
        self._at.update({(kind, place, name): item for place in (index, None) for name in (*ids, None)})
        return item

    def find(self, kind: str, index: int | None, item_id: str | None) -> Item:
        """The item that an event is about, which begins here if nothing announced it."""
        item = self._at.get((kind, index, item_id))
        if item is None:
            item = self._at.get((kind, index, None)) or (self._at.get((kind, None, item_id)) if item_id else None)
        elif item_id is not None or index is not None:
            return item
        if item is None or (item.closed and index is None):
            return self.add(kind, index, item_id)
        return item

    def find_final(self, kind: str, position: int, wire: WireItem) -> Item:
        """The item that is the `position`th of its kind in the response's closing list."""
        for name in (wire.get("call_id"), wire.get("id")):
            if name and (item := self._at.get((kind, None, name))):
                return item
        streamed = self._by_kind[kind]
        return streamed[position] if position < len(streamed) else self.add(kind, None)

    def state(self, blocks: int) -> ReplayState:
        entries: list[dict[str, Any] | None] = [None] * blocks
        reasoning: list[dict[str, Any]] = []
        for item in self.all:
            if item.kind == "reasoning":
                reasoning += filter(None, [item.replayed()])
            elif item.block is not None:
                entries[item.block] = {
                    "id": item.wire.get("id"),
                    "phase": item.wire.get("phase"),
                    "reasoning": reasoning,
                }
                reasoning = []
        return ReplayState({"api": "responses"}, tuple(entries))
