"""Arrange encoded messages into turns that the API accepts.

Roles alternate from the user, call ids are unique, and the turn after a call opens with its result.
Each repair depends only on what came before it, so a longer history starts with the same bytes.
"""

from collections import Counter, deque
from collections.abc import Iterable
from dataclasses import dataclass, field

from pydantic_core import from_json

from .blocks import Call, Piece, Result, text, wire_id

_NO_RESULT = text("(no result was recorded)")


@dataclass(slots=True)
class _Turn:
    role: bytes
    results: list[bytes] = field(default_factory=list)
    blocks: list[bytes] = field(default_factory=list)


class History:
    def __init__(self) -> None:
        self._turns = [_Turn(b"user")]
        self._uses: Counter[str] = Counter()
        self._waiting: dict[str, deque[str]] = {}
        """For each id in the messages, the wire ids of its calls that have no result yet."""

    def user(self, pieces: Iterable[Piece]) -> None:
        if self._turns[-1].role != b"user":
            self._turns.append(_Turn(b"user"))
        turn = self._turns[-1]
        for piece in pieces:
            if isinstance(piece, bytes):
                turn.blocks.append(piece)
            elif isinstance(piece, Result):
                if ids := self._waiting.get(piece.call_id):
                    turn.results.append(_result(ids.popleft(), piece.content, piece.is_error))
                else:  # Its call is gone, as after compaction.
                    turn.blocks += [text(f"The result of tool call {piece.call_id}:"), piece.content]

    def assistant(self, pieces: list[Piece]) -> None:
        if not pieces:
            return
        if self._turns[-1].role == b"user":
            self._close_user_turn()
            self._turns.append(_Turn(b"assistant"))
        blocks = self._turns[-1].blocks
        for piece in pieces:
            if isinstance(piece, bytes):
                blocks.append(piece)
            elif isinstance(piece, Call):
                blocks.append(b'{"type":"tool_use","id":"%b",%b}' % (self._unique(piece.id).encode(), piece.fields))

    @property
    def prefilled(self) -> bool:
        """Whether it ends in the start of the answer."""
        return self._turns[-1].role == b"assistant" and not self._waiting

    def encode(self, mark: bytes | None) -> list[bytes]:
        """The items of `messages`. `mark` is a `cache_control` for the last block."""
        if self.prefilled:  # It may not end in white space.
            blocks = self._turns[-1].blocks
            blocks[-1] = text(from_json(blocks[-1])["text"].rstrip())
        else:
            self.user([])
            self._close_user_turn()
        if mark is not None:
            last = self._turns[-1].blocks or self._turns[-1].results
            last[-1] = b'%b,"cache_control":%b}' % (last[-1][:-1], mark)
        return [b'{"role":"%b","content":[%b]}' % (t.role, b",".join(t.results + t.blocks)) for t in self._turns]

    def _unique(self, call_id: str) -> str:
        """Some providers number their calls afresh in each answer."""
        used = self._uses[call_id]
        self._uses[call_id] = used + 1
        unique = wire_id(f"{call_id}:{used}") if used else call_id
        self._waiting.setdefault(call_id, deque()).append(unique)
        return unique

    def _close_user_turn(self) -> None:
        turn = self._turns[-1]
        if self._waiting:
            turn.results += [_result(call_id, _NO_RESULT, True) for ids in self._waiting.values() for call_id in ids]
            self._waiting.clear()
        if not (turn.results or turn.blocks):
            turn.blocks.append(text("(the conversation starts here)"))


def _result(call_id: str, content: bytes, is_error: bool) -> bytes:
    flag = b',"is_error":true' if is_error else b""
    return b'{"type":"tool_result","tool_use_id":"%b","content":[%b]%b}' % (call_id.encode(), content, flag)
