"""One route's adapter. The codecs and the SDK are imported on its first request."""

from __future__ import annotations

from collections.abc import AsyncGenerator, AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from functools import lru_cache
from typing import TYPE_CHECKING, Any, get_args

from dsh_llm import Credentials, Finish, GenerateOptions, LlmError, ModelInfo, Option, ProviderInfo, StreamChunk
from dsh_wire import HttpAdapter

from .catalog import Catalog
from .compat import Compat
from .config import RouteConfig
from .route import Route

if TYPE_CHECKING:
    from .codec import Codec
    from .sdk import SdkClient

_CACHED_MODELS = 64
_NO_LIST = (404, 405, 501)  # Having no list of models is no fault.


class OpenAICompatAdapter(HttpAdapter):
    supports = frozenset(get_args(Option))

    def __init__(self, name: str, config: RouteConfig, credentials: Credentials) -> None:
        super().__init__(config.idle_timeout)
        self._route = Route(name, config, credentials)
        self._catalog = Catalog(self._fetch_models)
        self._sdk: SdkClient | None = None
        self._compats: dict[str, tuple[Compat | None, Compat]] = {}
        self._codec = lru_cache(_CACHED_MODELS)(self._new_codec)

    def describe(self, provider: str) -> ProviderInfo:
        return self._route.describe()

    async def list_models(self, provider: str) -> list[ModelInfo]:
        route = self._route
        route.endpoint()  # A route with no key says so, and loads nothing.
        names = [name for name in route.config.models if not set(name) & set("*?[")]
        try:
            names += await self._catalog.load() if route.discovers else []
        except LlmError as error:
            if error.status not in _NO_LIST:
                raise
        return [self._info(name) for name in dict.fromkeys(names or filter(None, [route.default_model]))]

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        route = self._route
        if route.discovers and route.preset.listing == "sizes" and self._ready():
            await self._catalog.freshen()
        return self._info(model)

    async def check(self, provider: str) -> None:
        route = self._route
        endpoint = route.endpoint()
        headers, key_path = route.headers(endpoint), route.preset.key_path
        if route.config.discover:
            try:
                await (self.http.json(endpoint, key_path, headers) if key_path else self._fetch_models())
                return
            except LlmError as error:
                if error.status not in _NO_LIST:
                    raise
        await self.probe(endpoint, self._codec(route.default_model or "").path, headers)

    def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        endpoint = self._route.endpoint()
        compat, codec = self._compat(options.model), self._codec(options.model)
        body, decoder = codec.request(options, compat)
        if self._sdk is None:
            from .sdk import SdkClient

            self._sdk = SdkClient(self._route.config.idle_timeout)
        chunks = self._sdk.stream(endpoint, codec.path, body, self._route.headers(endpoint), decoder)
        return _empty_as_overflow(options.provider, chunks) if compat.empty_is_overflow else chunks

    async def aclose(self) -> None:
        sdk, self._sdk = self._sdk, None
        await self._catalog.aclose()
        await super().aclose()
        if sdk is not None:
            await sdk.aclose()

    def _ready(self) -> bool:
        info = self._route.describe()
        # The client is made here, so that importing it does not use up the wait for the list.
        return (info.has_key or info.key_env is None) and self.http is not None

    async def _fetch_models(self) -> Any:
        # Not through the SDK, whose import would double the time that `dsh models` takes.
        endpoint, path = self._route.endpoint(), self._route.preset.listing_path
        if path is not None:
            endpoint = replace(endpoint, base_url=endpoint.base_url.rstrip("/").removesuffix("/v1"))
        return await self.http.json(endpoint, path or "/models", self._route.headers(endpoint))

    def _compat(self, model: str) -> Compat:
        told, cached = self._catalog.models.get(model), self._compats.get(model)
        if cached is None or cached[0] is not told:
            cached = self._compats[model] = told, self._route.compat(model, told)
        return cached[1]

    def _info(self, model: str) -> ModelInfo:
        compat = self._compat(model)
        # A route's default effort is refused at the request, so that one model without it does not hide the rest.
        default = compat.reasoning_effort if compat.reasoning_effort in compat.efforts else None
        sizes = compat.context_window, compat.max_output_tokens
        return ModelInfo(model, model, *sizes, tuple(compat.efforts), default, compat.images)

    def _new_codec(self, model: str) -> Codec:
        from .codec import Codec

        return Codec(self._route.name, model, self._route.compat(model))


async def _empty_as_overflow(provider: str, chunks: AsyncGenerator[StreamChunk, None]) -> AsyncIterator[StreamChunk]:
    overflow = LlmError(
        f"{provider} sent an empty answer, as it does when the prompt is longer than the loaded context.",
        "CONTEXT_WINDOW_EXCEEDED",
    )
    empty = True
    async with aclosing(chunks):
        try:
            async for chunk in chunks:
                if isinstance(chunk, Finish) and chunk.reason.failure and chunk.reason.failure.code == "EMPTY_RESPONSE":
                    chunk = Finish.failed(overflow.failure)
                empty = False
                yield chunk
        except LlmError as error:
            if empty and error.code == "STREAM_CLOSED":
                raise overflow from None
            raise
