"""Wire cases: stored provider responses, each with what an adapter must make of it."""

import json
import random
import re
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, field
from itertools import pairwise
from pathlib import Path
from typing import Any

from dsh_llm import Assembler, Delta, GenerateOptions, Llm, Message, StreamChunk, Usage

from .loopback import LoopbackProvider, Response

__all__ = ["Case", "load"]

_PAUSE = 0.001  # Pieces that are sent with no pause reach the client as one.
# Inside a character, around a line's end, and inside an escape.
_AWKWARD = re.compile(rb"(?=[\x80-\xbf\r\n])|(?<=[\n\\])")


@dataclass(frozen=True, slots=True)
class Case:
    """A stored response, and the result that it must give."""

    name: str
    body: bytes = field(repr=False)
    expect: Mapping[str, Any]
    """`finish`; for an error `code` and perhaps `retry_after_ms`, and otherwise `blocks` and `usage`."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=lambda: {"content-type": "text/event-stream"})

    def __str__(self) -> str:
        return self.name

    def response(self, seed: int | None = None) -> Response:
        """The body whole, or cut at up to 12 points that `seed` chooses."""
        if seed is None:
            return Response([self.body], self.status, self.headers)
        rng, size = random.Random(f"{self.name} {seed}"), len(self.body)  # noqa: S311
        awkward = [match.start() for match in _AWKWARD.finditer(self.body)] or [0]
        cuts = {min(rng.randint(1, 5), size), *rng.choices(awkward, k=6), *rng.choices(range(size + 1), k=5)}
        pieces: list[bytes | float] = []
        for start, end in pairwise(sorted({0, *cuts, size})):
            pieces += [_PAUSE, self.body[start:end]]
        return Response(pieces, self.status, self.headers)

    async def play(
        self, llm: Llm, model: str, provider: LoopbackProvider, seed: int | None = None
    ) -> list[StreamChunk]:
        """Serve it once, and return what `llm.stream` gives for "provider/model"."""
        route, name = await llm.route(model)
        provider.reply(self.response(seed))
        options = GenerateOptions(provider=route, model=name, messages=[Message.user("Hi")])
        return [chunk async for chunk in llm.stream(options)]

    async def check(self, llm: Llm, model: str, provider: LoopbackProvider) -> None:
        """Serve it whole, and fail unless the result is the expected one."""
        self.compare(await self.play(llm, model, provider))

    async def check_splits(self, llm: Llm, model: str, provider: LoopbackProvider, seeds: int = 5) -> None:
        """Fail if any of `seeds` ways to split the body gives another result than the whole body does."""
        whole = self._result(await self.play(llm, model, provider))
        for seed in range(seeds):
            self._same(f"split with seed {seed}", self._result(await self.play(llm, model, provider, seed)), whole)

    def compare(self, chunks: Sequence[StreamChunk]) -> None:
        """Fail unless these chunks are what `expect` describes."""
        __tracebackhide__ = True
        reply, expect = Assembler(), self.expect
        for chunk in chunks:
            reply.push(chunk)
        failure = reply.reason and reply.reason.failure
        self._same(f"finish ({failure or 'no failure'})", reply.reason and reply.reason.kind, expect["finish"])
        if failure:
            for key in sorted(expect.keys() & {"code", "retry_after_ms"}):
                self._same(f"{key} ({failure.message})", getattr(failure, key), expect[key])
            return
        got = self._telling([{"type": block.type, **asdict(block)} for block in reply.message().content])
        wanted = self._telling(expect["blocks"])
        for block, model in zip(got, wanted, strict=False):
            if "id" not in model:  # The provider gave none, so any will do.
                block.pop("id", None)
        self._same("blocks", got, wanted)
        self._same("usage", reply.usage, expect["usage"] and Usage(**expect["usage"]))

    def _telling(self, blocks: Sequence[dict[str, Any]]) -> list[dict[str, Any]]:
        """Without reasoning that only carries a signature, or calls that the output cap makes void."""
        void = "tool-call" if self.expect["finish"] == "max-tokens" else None
        return [block for block in blocks if block["type"] != void and block != {"type": "reasoning", "text": ""}]

    def _result(self, chunks: Sequence[StreamChunk]) -> str:
        """All but the deltas, which may follow the pieces, and invented ids, which are random."""
        result = repr([chunk for chunk in chunks if not isinstance(chunk, Delta)])
        for chunk in chunks:
            if chunk.type == "block-end" and chunk.block.type == "tool-call":
                made_up = chunk.block.id.encode() not in self.body
                result = result.replace(chunk.block.id, "invented") if made_up else result
        return result

    def _same(self, what: str, got: object, wanted: object) -> None:
        __tracebackhide__ = True
        if got != wanted:
            raise AssertionError(f"Case {self.name}: {what}\n     got: {got!r}\nexpected: {wanted!r}")


def load(folder: str | Path) -> list[Case]:
    """Each NAME.body under `folder`, with its NAME.json. An empty folder is an error, since it would test nothing."""
    found = []
    for path in sorted(Path(folder).rglob("*.body")):
        facts = json.loads(path.with_suffix(".json").read_bytes())
        name = path.relative_to(folder).with_suffix("").as_posix()
        found.append(Case(name, path.read_bytes(), facts["expect"], facts["status"], facts["headers"]))
    if not found:
        raise FileNotFoundError(f"There are no wire cases (NAME.body with NAME.json) under {folder}.")
    return found
