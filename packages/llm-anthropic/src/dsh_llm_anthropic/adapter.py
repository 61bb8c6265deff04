"""One route: its address, its key and its models."""

from collections.abc import AsyncIterator
from dataclasses import replace
from typing import get_args
from urllib.parse import urlsplit, urlunsplit

from dsh_llm import ApiKey, Credentials, GenerateOptions, LlmError, ModelInfo, Option, ProviderInfo, StreamChunk
from dsh_wire import Endpoint, HttpAdapter, base_url

from .config import ROUTE, RouteSettings
from .models import DEFAULT_MODEL, LISTED, Traits, traits_of

API_VERSION = "2023-06-01"


class AnthropicAdapter(HttpAdapter):
    supports = frozenset(get_args(Option))

    def __init__(self, provider: str, route: RouteSettings, credentials: Credentials) -> None:
        super().__init__(route.idle_timeout)
        self._route = route
        self._own = provider == ROUTE
        self._key = ApiKey(provider, route, credentials, "ANTHROPIC_API_KEY" if self._own else None)

    def describe(self, provider: str) -> ProviderInfo:
        default = self._route.default_model or (DEFAULT_MODEL if self._own else None)
        return ProviderInfo(provider, "Anthropic" if self._own else "", default, self._key.env, self._key.present)

    async def list_models(self, provider: str) -> list[ModelInfo]:
        ids = [*self._route.models, *(LISTED if self._own else ())] or await self._served(provider)
        return [await self.resolve_model(provider, model) for model in dict.fromkeys(ids)]

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        traits, configured = self._traits(model), self._route.reasoning_effort
        return ModelInfo(
            model,
            context_window=traits.context_window,
            max_output_tokens=traits.max_output_tokens,
            efforts=traits.efforts,
            default_effort=configured if configured in traits.efforts else traits.default_effort,
            images=traits.images,
        )

    async def check(self, provider: str) -> None:
        if not await self._served(provider):
            endpoint, headers = self._connection(provider)
            await self.probe(endpoint, "/v1/messages", headers)

    def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        from .decode import MessagesDecoder
        from .request import Request

        endpoint, headers = self._connection(options.provider)
        request = Request(options, self._route, self._traits(options.model))
        body = request.encode()
        return self.http.stream(endpoint, "/v1/messages", body, headers | request.headers, MessagesDecoder())

    def _traits(self, model: str) -> Traits:
        configured = self._route.models.get(model)
        return replace(traits_of(model), **configured.model_dump(exclude_none=True)) if configured else traits_of(model)

    def _connection(self, provider: str) -> tuple[Endpoint, dict[str, str]]:
        route = self._route
        key = self._key.get() if self._key.env or route.api_key is not None else None
        parts = urlsplit(base_url(route.base_url, "ANTHROPIC_BASE_URL", "https://api.anthropic.com"))
        # Anthropic's SDKs take the URL without /v1, and many gateways print it with.
        url = urlunsplit(parts._replace(path=parts.path.rstrip("/").removesuffix("/v1/messages").removesuffix("/v1")))
        headers = {"anthropic-version": API_VERSION}
        if key is not None:
            headers |= {"authorization": f"Bearer {key}"} if route.auth == "bearer" else {"x-api-key": key}
        return Endpoint(provider, url, key, self._key.source), headers

    async def _served(self, provider: str) -> list[str]:
        """The ids that a compatible endpoint lists. Many have no list."""
        endpoint, headers = self._connection(provider)
        parts = urlsplit(endpoint.base_url)
        # The API's default page has 20, and this is its largest.
        whole = urlunsplit(parts._replace(query="&".join(filter(None, [parts.query, "limit=1000"]))))
        try:
            listing = await self.http.json(replace(endpoint, base_url=whole), "/v1/models", headers)
        except LlmError as error:
            if error.status in (404, 405):
                return []
            raise
        match listing:
            case {"data": list(models)}:
                return [model["id"] for model in models if isinstance(model, dict) and isinstance(model.get("id"), str)]
        raise LlmError(f"{provider} did not answer /v1/models with a list. Set `models` for it.", "MALFORMED_RESPONSE")
