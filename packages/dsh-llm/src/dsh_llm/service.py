"""`ctx.llm`: the routes, and the two ways to call a model."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Awaitable, Callable, Sequence
from dataclasses import replace
from typing import Any, TypeVar, Unpack, overload

import anyio
from cordis import Context, Effect, Emit, PluginConfig, Serial, Service, Waterfall
from cordis.loader import Loader
from pydantic import BaseModel, Field

from .abort import Abort
from .adapter import LlmAdapter, ModelInfo, ProviderInfo
from .assembler import Assembler
from .attempt import Attempt, as_failure, resolve
from .chunks import StreamChunk, Usage
from .errors import Failure, LlmError
from .messages import Message
from .options import GenerateOptions, Settings, Signal
from .reply import Model, Reply, parse_output
from .retry import RetryPolicy
from .routes import Routes
from .stream import Stream

T = TypeVar("T")

logger = logging.getLogger("dsh.llm")

STREAM: Waterfall[GenerateOptions, AsyncIterator[StreamChunk]] = Waterfall("llm/stream")
"""Middleware around each attempt."""
REQUEST: Serial[GenerateOptions, None] = Serial("llm/request")
"""A request after all middleware, about to be sent. Raise `LlmError` to stop it."""
ADAPTERS_UPDATED: Emit[()] = Emit("llm/adapters-updated")
"""Routes have come or gone."""


class Llm(Service):
    """Routes each request, by its provider alone, to an adapter."""

    key = "llm"

    class Config(PluginConfig):
        retry: RetryPolicy = Field(default_factory=RetryPolicy)
        """When and how long to wait before trying a failed request again."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self.retry = config.retry
        self._routes = Routes()
        self._running: set[Attempt] = set()

    async def setup(self) -> AsyncIterator[None]:
        """On unload, abort the streams that are still open."""
        yield
        for attempt in list(self._running):
            await attempt.abort.fire()
            await attempt.closed.wait()

    def register_adapter(self, providers: Sequence[str], adapter: LlmAdapter) -> Effect:
        """Serve all of these routes, or none, until the calling plugin unloads."""
        self._routes.check(providers, adapter, self.caller)
        names = list(providers)

        def remove() -> Awaitable[None]:
            self._routes.remove(names)
            self.ctx.emit(ADAPTERS_UPDATED)
            return self._routes.release(adapter)

        effect = self.caller.defer(remove)
        self._routes.add(names, adapter, self.caller, effect)
        self.ctx.emit(ADAPTERS_UPDATED)
        return effect

    @property
    def providers(self) -> list[str]:
        """The id of every route, sorted."""
        return sorted(self._routes.adapters)

    def list_providers(self) -> list[ProviderInfo]:
        """`describe` of every route."""
        return list(map(self.describe, self.providers))

    def describe(self, provider: str) -> ProviderInfo:
        """A route's name, default model and key, with no request."""
        adapter = self._routes.find(provider)
        try:
            return adapter.describe(provider)
        except Exception as error:
            if isinstance(error, LlmError) and error.code == "INVALID_CREDENTIAL":
                raise
            logger.warning("%s", as_failure(error, provider))  # One adapter's fault must not hide the other routes.
            return ProviderInfo(provider)

    async def check(self, provider: str) -> None:
        """Raise `LlmError` if the route's endpoint or key does not work."""
        await self._ask(provider, lambda adapter: adapter.check(provider), None)

    async def list_models(self, provider: str, *, signal: Signal | None = None) -> list[ModelInfo]:
        """The models that a route offers. Others may work too."""
        return list(await self._ask(provider, lambda adapter: adapter.list_models(provider), signal))

    async def resolve_model(self, provider: str, model: str, *, signal: Signal | None = None) -> ModelInfo:
        """A model's context size, efforts and inputs, as far as they are known."""
        return await self._ask(provider, lambda adapter: resolve(adapter, provider, model), signal)

    async def route(self, model: str) -> tuple[str, str]:
        """Split "provider/model" at the first slash. A provider alone means its default model."""
        provider, _, name = model.strip().partition("/")
        await self._await_route(provider)
        name = name or self.describe(provider).default_model or ""
        if not name and not (name := next((info.id for info in await self.list_models(provider)), "")):
            raise LlmError(f"{provider!r} has no default model. Name one, as in {provider}/MODEL.", "UNKNOWN_MODEL")
        return provider, name

    def stream(self, options: GenerateOptions) -> Stream:
        """One attempt. It always ends in one finish chunk, which carries any failure."""
        ctx = self.caller
        attempts: list[AsyncIterator[StreamChunk]] = []

        async def vet(final: GenerateOptions) -> None:
            await ctx.serial(REQUEST, final)
            await self._await_route(final.provider)

        def attempt(final: GenerateOptions) -> AsyncIterator[StreamChunk]:
            attempts.append(Attempt(self._routes, final, vet).chunks(self._running))
            return attempts[-1]

        return Stream(ctx.waterfall(STREAM, attempt, options), attempts)

    @overload
    async def generate(
        self, model: str, prompt: str | Message | Sequence[Message], **settings: Unpack[Settings]
    ) -> Reply[None]: ...
    @overload
    async def generate(
        self,
        model: str,
        prompt: str | Message | Sequence[Message],
        *,
        output: type[Model],
        **settings: Unpack[Settings],
    ) -> Reply[Model]: ...
    async def generate(
        self,
        model: str,
        prompt: str | Message | Sequence[Message],
        *,
        output: type[BaseModel] | None = None,
        **settings: Unpack[Settings],
    ) -> Reply[Any]:
        """A whole answer from "provider/model". Retries what may pass, and raises `LlmError`."""
        prompt = Message.user(prompt) if isinstance(prompt, str) else prompt
        provider, name = await self.route(model)
        messages = [prompt] if isinstance(prompt, Message) else prompt
        options = GenerateOptions(provider=provider, model=name, messages=messages, **settings)
        if output is not None:
            if not (isinstance(output, type) and issubclass(output, BaseModel)):
                raise TypeError("`output` must be a pydantic model's class. A JSON Schema goes in `output_schema`.")
            if options.output_schema is not None:
                raise ValueError("Give `output` or `output_schema`, not both.")
            options = replace(options, output_schema=output.model_json_schema())
        usage, retries = Usage(), 0
        while True:
            reply = Assembler()
            async with self.stream(options) as chunks:
                async for chunk in chunks:
                    reply.push(chunk)
            usage += reply.usage or Usage()
            if reply.reason is None:
                raise LlmError("A listener of llm/stream dropped the finish chunk.", "INVALID_STREAM")
            if reply.reason.failure is None:
                message, finish = reply.message(provider, name), reply.reason.kind
                return Reply(message, finish, usage, output and parse_output(output, message.text, finish))
            await self._back_off(reply.reason.failure, retries, options.signal)
            retries += 1

    async def _back_off(self, failure: Failure, retries: int, signal: Signal | None) -> None:
        delay = self.retry.delay(failure, retries)
        if delay is None:
            raise LlmError.of(failure)
        logger.log(logging.WARNING if delay >= 5 else logging.INFO, "%s Retrying in %.1f s.", failure, delay)
        with Abort(signal) as abort:
            await abort.run(lambda: anyio.sleep(delay))

    async def _await_route(self, provider: str) -> None:
        """A route is gone for a moment while its plugin reloads."""
        if provider not in self._routes.adapters:
            if (loader := self.ctx.get(Loader)) is not None:
                await loader.reloaded()
            self._routes.find(provider)

    async def _ask(self, provider: str, question: Callable[[LlmAdapter], Awaitable[T]], signal: Signal | None) -> T:
        await self._await_route(provider)
        adapter = self._routes.lease(provider)
        try:
            with Abort(signal) as abort:
                return await abort.run(lambda: question(adapter))
        except LlmError:
            raise
        except Exception as error:
            raise LlmError.of(as_failure(error, provider)) from error
        finally:
            with anyio.CancelScope(shield=True):
                await self._routes.release(adapter)
