"""An adapter loaded beside a loopback provider, and the rules that hold for every one of its streams."""

import asyncio
import json
import re
import time
from collections.abc import Callable, Sequence
from dataclasses import astuple, dataclass, field
from typing import Any, Unpack

from cordis import Fiber, explain
from dsh_llm import (
    Assembler,
    Failure,
    Finish,
    GenerateOptions,
    LlmError,
    Message,
    Settings,
    StreamChunk,
    UsageChunk,
)

from ..loopback import LoopbackProvider, Request, Response
from .rules import BrokenRuleError, Rule, require
from .spy import Spy, SpyingLlm, Trace

PROMPT = Message.user("Say two words.")

_STARTING = 30  # Seconds in which an adapter may import its SDK and send a request.


@dataclass(frozen=True, slots=True)
class Exchange:
    """One request and what came of it."""

    chunks: list[StreamChunk]
    """As the adapter gave them."""
    requests: list[Request]
    message: Message
    finish: Finish

    @property
    def failure(self) -> Failure | None:
        return self.finish.reason.failure

    def require(self, kept: object, rule: Rule, problem: str) -> None:
        __tracebackhide__ = True
        require(kept, rule, problem, self.chunks)


@dataclass(slots=True)
class Rig:
    llm: SpyingLlm
    fiber: Fiber
    provider: LoopbackProvider
    route: str
    model: str
    patience: float
    requests: list[Request] = field(default_factory=list)
    """Those for an answer, without side requests."""
    tasks: list[asyncio.Task[Any]] = field(default_factory=list)
    _response: Response | None = None

    @property
    def spy(self) -> Spy:
        return self.llm.spies[self.route]

    def options(self, messages: Sequence[Message] = (PROMPT,), **settings: Unpack[Settings]) -> GenerateOptions:
        return GenerateOptions(provider=self.route, model=self.model, messages=messages, **settings)

    def serve(self, response: Response | None) -> None:
        """Begin an exchange: give this answer to each request that no `always` takes."""
        self.requests, self.spy.trace, self.spy.reads_on = [], Trace(), False
        self._response = response
        if response is not None:
            self.provider.always("", self._answer)

    def _answer(self, request: Request) -> Response:
        self.requests.append(request)
        return self._response or Response(status=404)

    def start(self, options: GenerateOptions, chunks: list[StreamChunk]) -> asyncio.Task[None]:
        """Read a stream into `chunks`, in a task of its own."""

        async def read() -> None:
            async with self.llm.stream(options) as stream:
                async for chunk in stream:
                    chunks.append(chunk)

        self.tasks.append(asyncio.create_task(read()))
        return self.tasks[-1]

    async def soon(self, condition: Callable[[], object], seconds: float | None = None) -> bool:
        """Whether `condition` comes to hold. The provider's threads have no event to wait on."""
        deadline = time.monotonic() + (seconds or self.patience)
        while not condition() and time.monotonic() < deadline:  # noqa: ASYNC110
            await asyncio.sleep(0.002)
        return bool(condition())

    async def under_way(self, task: asyncio.Task[Any]) -> None:
        await self.soon(lambda: self.requests or self.spy.trace.chunks or task.done(), _STARTING)

    async def attempt(
        self,
        response: Response | None,
        messages: Sequence[Message] = (PROMPT,),
        *,
        read_on: bool = True,
        **settings: Unpack[Settings],
    ) -> Exchange:
        """One stream, which may fail but must keep the contract."""
        self.serve(response)
        self.spy.reads_on = read_on
        seen: list[StreamChunk] = []
        task, trace = self.start(self.options(messages, **settings), seen), self.spy.trace
        await self.under_way(task)
        await asyncio.wait([task], timeout=self.patience if response else _STARTING)
        require(task.done(), Rule.ORDER, "its stream did not end.", trace.chunks)
        task.result()
        reply = Assembler()
        for chunk in seen:
            reply.push(chunk)
        finish = next(chunk for chunk in seen if isinstance(chunk, Finish))
        _inspect(trace, seen, finish)
        require(len(self.requests) <= 1, Rule.FAILURES, f"it sent {len(self.requests)} requests: it must not retry.")
        return Exchange(trace.chunks, self.requests, reply.message(self.route, self.model), finish)

    async def answer(
        self,
        response: Response | None,
        messages: Sequence[Message] = (PROMPT,),
        rule: Rule = Rule.CONTENT,
        **settings: Unpack[Settings],
    ) -> Exchange:
        """One stream, which must succeed."""
        got = await self.attempt(response, messages, **settings)
        got.require(got.failure is None, rule, f"a request that should succeed failed: {got.failure}")
        got.require(got.requests or response is None, rule, "it answered without asking the loopback provider.")
        return got


def _inspect(trace: Trace, seen: Sequence[StreamChunk], finish: Finish) -> None:
    __tracebackhide__ = True
    chunks, failure = trace.chunks, finish.reason.failure
    end = next((at for at, chunk in enumerate(chunks) if isinstance(chunk, Finish)), None)
    if end is not None:
        require(end == len(chunks) - 1, Rule.ORDER, "a chunk came after the finish, and is lost.", chunks)
        require(trace.raised is None, Rule.ORDER, f"it raised {trace.raised!r} after the finish.", chunks)
    if (
        failure
        and failure.code == "INVALID_STREAM"
        and (cited := re.search(r"rule (\d) of [^:]*: (.*)", failure.message))
    ):
        raise BrokenRuleError(list(Rule)[int(cited[1]) - 1], cited[2], chunks)
    if trace.raised is not None and not isinstance(trace.raised, LlmError):
        problem = f"it raised {explain(trace.raised)}, where an LlmError with a stable code is due."
        raise BrokenRuleError(Rule.FAILURES, problem, chunks) from trace.raised
    require(trace.close_raised is None, Rule.CANCELLATION, f"closing its stream raised {trace.close_raised!r}.", chunks)
    if failure:
        stable = re.fullmatch(r"[A-Z][A-Z0-9_]*", str(failure.code)) and failure.message
        require(stable, Rule.FAILURES, f"a failure needs a message and a code such as SERVER, not {failure!r}.", chunks)
    for at, chunk in enumerate(chunks):
        if isinstance(chunk, UsageChunk):
            counts = all(isinstance(count, int) and count >= 0 for count in astuple(chunk.usage))
            sound = counts and chunk.usage.reasoning_tokens <= chunk.usage.output_tokens
            require(sound, Rule.CONTENT, "counts are whole numbers from 0, and output includes reasoning.", chunks, at)
    if (state := finish.replay_state) is not None:
        blocks = sum(chunk.type == "block-start" for chunk in seen)
        aligned = state.blocks is None or len(state.blocks) == blocks
        require(aligned, Rule.REPLAY, f"`blocks` needs one entry for each of {blocks} blocks, or all is lost.", chunks)
        try:
            json.dumps([state.response, state.blocks], allow_nan=False)
        except (TypeError, ValueError) as error:
            raise BrokenRuleError(
                Rule.REPLAY, f"a session cannot store it, as it is not JSON: {error}.", chunks
            ) from None
