"""A reply that is still arriving. Each part of it is rendered a bounded number of times, however long it grows."""

from __future__ import annotations

from typing import TYPE_CHECKING

from dsh_llm import well_formed

if TYPE_CHECKING:
    from markdown_it.token import Token

_MAX_TAIL_CHARS = 2000
_MAX_STEP_CHARS = 16_000


class Draft:
    """`blocks` and `thoughts` only grow, so a reader needs just two counts to know what it has missed."""

    def __init__(self, id: int) -> None:
        self.id = id
        self.blocks: list[str] = []
        """HTML that will not change until the whole message takes its place."""
        self.tail = ""
        """The HTML of the block that is being written."""
        self.thoughts: list[str] = []
        self.calling = ""
        """The tool whose arguments are being written."""
        self.call_chars = 0
        self._source = ""
        self._fresh: list[str] = []
        self._continues_code = False

    def write(self, text: str) -> None:
        self._fresh.append(text)

    @property
    def behind(self) -> bool:
        return bool(self._fresh)

    def settle(self) -> None:
        """Render what has been written, or as much as takes a moment. Nothing calls this while nobody watches."""
        if not self._fresh:
            return
        from .markup import break_before, render

        fresh = well_formed("".join(self._fresh))
        self._fresh = [rest] if (rest := fresh[_MAX_STEP_CHARS:]) else []
        source = (self._source + fresh[:_MAX_STEP_CHARS]).replace("\r\n", "\n")
        source = source[:-1].replace("\r", "\n") + source[-1:]  # A last CR may be half of a CRLF.
        tokens, lines = self._parse(source), source.split("\n")
        starts = [(i, token.map[0]) for i, token in enumerate(tokens) if token.level == 0 and token.map]
        # A block ends for good once the next has a whole line: "1" may yet become the next item of a list.
        index, line = next(((i, line) for i, line in reversed(starts) if line < len(lines) - 1), (0, 0))
        if index:
            self.blocks.append(render(tokens[:index]))
            tokens, source, self._continues_code = tokens[index:], "\n".join(lines[line:]), False
        if len(source) > _MAX_TAIL_CHARS:
            kept = _MAX_TAIL_CHARS // 2
            cut = len(source) - kept + break_before(source[-kept:], kept)
            done = self._parse(source[:cut])
            self.blocks.append(render(done))
            source = self._reopen(done) + source[cut:]
            tokens = self._parse(source)
        self._source, self.tail = source, render(tokens)

    def _parse(self, source: str) -> list[Token]:
        from .markup import parse

        tokens = parse(source)
        if tokens:
            tokens[0].meta["continued"] = self._continues_code
        return tokens

    def _reopen(self, done: list[Token]) -> str:
        """What makes the rest of a block that was cut in two read as the same kind of block."""
        last, self._continues_code = done[-1] if done else None, False
        if last and last.type == "fence" and last.map:
            lines = last.content.count("\n") + (last.content[-1:] not in "\n")
            self._continues_code = last.map[1] - last.map[0] <= lines + 1  # It has no closing line.
            return f"{last.markup[:40]}{last.info[:40]}\n" * self._continues_code
        if last and last.type == "table_close":
            row = next(i for i in reversed(range(len(done))) if done[i].type == "tr_open")
            columns = min(sum(token.type == "inline" for token in done[row:]), 100)
            return f"{'| ' * columns}|\n{'|-' * columns}|\n"
        return ""
