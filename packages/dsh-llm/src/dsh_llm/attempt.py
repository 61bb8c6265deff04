"""One try at a request: open the adapter's stream, guard it, and always end in a finish chunk."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncGenerator, AsyncIterator, Awaitable, Callable

import anyio
from cordis import explain

from .abort import Abort
from .adapter import LlmAdapter, ModelInfo
from .chunks import Finish, StreamChunk
from .contract import Guard
from .errors import Failure, LlmError
from .options import GenerateOptions
from .prepare import prepare
from .routes import Routes

logger = logging.getLogger("dsh.llm")


class Attempt:
    def __init__(
        self, routes: Routes, options: GenerateOptions, vet: Callable[[GenerateOptions], Awaitable[None]]
    ) -> None:
        self.abort = Abort(options.signal, self.close)
        self.closed = asyncio.Event()
        self._routes = routes
        self._options = options
        self._vet = vet
        self._adapter: LlmAdapter | None = None
        self._source: AsyncIterator[StreamChunk] | None = None
        self._closing = False

    async def chunks(self, running: set[Attempt]) -> AsyncGenerator[StreamChunk, None]:
        provider = self._options.provider
        guard, abort, loop = Guard(provider), self.abort, asyncio.get_running_loop()
        signalled = self._options.signal is not None
        running.add(self)
        with abort:
            try:
                advance = (await abort.run(self._open)).__anext__
                while guard.finish is None:
                    # `abort.run`, written out: a coroutine for each delta would add a tenth to its cost.
                    if signalled or abort.fired:
                        abort.check()
                    abort.reader = asyncio.current_task(loop)
                    try:
                        chunk = await advance()
                    finally:
                        abort.reader = None
                        if abort.fired:
                            abort.absorb()
                    if guard.extend(chunk):
                        yield chunk
                    else:
                        for admitted in guard.admit(chunk):
                            yield admitted
                finish = guard.finish
            except StopAsyncIteration:
                problem = f"The adapter for {provider!r} broke rule 1 of the stream contract: it ended with no Finish."
                finish = Finish.failed(Failure("INVALID_STREAM", problem))
            except Exception as error:
                finish = Finish.failed(as_failure(error, provider))
            finally:
                # Before the last chunks, so that a consumer who stops at the finish leaves nothing open.
                await self.close()
                running.discard(self)
        if guard.usage is not None:
            yield guard.usage
        yield finish

    async def _open(self) -> AsyncIterator[StreamChunk]:
        options = self._options
        await self._vet(options)
        adapter = self._adapter = self._routes.lease(options.provider)
        routes = dict(self._routes.adapters)
        model = await resolve(adapter, options.provider, options.model)
        self._source = aiter(adapter.stream(prepare(options, adapter, model, routes)))
        return self._source

    async def close(self) -> None:
        with anyio.CancelScope(shield=True):
            if self._closing:
                await self.closed.wait()
                return
            self._closing = True
            try:
                try:
                    await close_iterator(self._source)
                finally:
                    if self._adapter is not None:
                        await self._routes.release(self._adapter)
            except Exception:
                logger.exception("The adapter for %r failed to close", self._options.provider)
            finally:
                self.closed.set()


async def close_iterator(iterator: object) -> None:
    if (aclose := getattr(iterator, "aclose", None)) is not None:
        await aclose()


async def resolve(adapter: LlmAdapter, provider: str, model: str) -> ModelInfo:
    info = await adapter.resolve_model(provider, model)
    if not isinstance(info, ModelInfo) or info.id != model:
        raise LlmError(
            f"The adapter for {provider!r} must resolve {model!r} to a ModelInfo of that id.", "INVALID_MODEL_INFO"
        )
    return info


def as_failure(error: Exception, provider: str) -> Failure:
    if isinstance(error, LlmError):
        return error.failure
    logger.debug("The adapter for %r raised", provider, exc_info=error)
    return Failure("UNKNOWN", f"The adapter for {provider!r} raised {explain(error)}")
