"""The route to one Ollama server."""

from __future__ import annotations

import asyncio
import json
import os
import time
from collections.abc import AsyncIterator
from contextlib import aclosing
from dataclasses import replace
from typing import TYPE_CHECKING, get_args

from dsh_llm import ApiKey, Credentials, GenerateOptions, LlmError, ModelInfo, Option, ProviderInfo, StreamChunk
from dsh_wire import Endpoint, HttpAdapter

from .config import Config
from .host import server_url

if TYPE_CHECKING:
    from .models import Model

ROUTE = "ollama"
LIST_SECONDS = 2
"""How long a listing waits for a host that neither answers nor refuses."""
FRESH_SECONDS = 300
"""How long a model's facts are trusted. It may be pulled or created again meanwhile."""


class OllamaAdapter(HttpAdapter):
    supports = frozenset(get_args(Option))

    def __init__(self, config: Config, credentials: Credentials) -> None:
        super().__init__(config.idle_timeout)
        self._config = config
        self._key = ApiKey(ROUTE, config, credentials)
        self._models: dict[tuple[str, str], tuple[float, Model]] = {}

    def describe(self, provider: str) -> ProviderInfo:
        return ProviderInfo(provider, "Ollama", self._config.default_model, self._key.env, self._key.present)

    async def list_models(self, provider: str) -> list[ModelInfo]:
        from .models import read_names

        endpoint, http = self._endpoint(provider), self.http
        try:
            async with asyncio.timeout(LIST_SECONDS):
                tags = await http.json(endpoint, "/api/tags", _headers(endpoint))
        except TimeoutError:
            raise endpoint.unreachable(TimeoutError(f"no answer in {LIST_SECONDS} s"), permanent=True) from None
        self._models.clear()
        turns = asyncio.Semaphore(8)  # The server reads each model's file to answer.

        async def look_up(name: str) -> ModelInfo | None:
            async with turns:
                try:
                    model = await self._model(endpoint, name)
                except LlmError:  # One broken model must not hide the rest. Using it tells what is wrong.
                    return ModelInfo(name)
            return model.info if model.chats else None

        return [info for info in await asyncio.gather(*map(look_up, read_names(tags))) if info is not None]

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        return (await self._model(self._endpoint(provider), model)).info

    async def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        from .decode import OllamaDecoder
        from .request import encode

        endpoint = self._endpoint(options.provider)
        model = await self._model(endpoint, options.model)
        body, window = encode(options, self._config, model), model.info.context_window
        decoder = OllamaDecoder(window, options.max_tokens)
        chunks = self.http.stream(endpoint, "/api/chat", body, _headers(endpoint), decoder, json_lines=True)
        try:
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk
        except LlmError as error:
            raise _advised(error, options.model, window) from None

    def _endpoint(self, provider: str) -> Endpoint:
        config = self._config
        key = self._key.get() if config.api_key_env or config.api_key is not None else None
        url = server_url(config.base_url or os.environ.get("OLLAMA_HOST", ""))
        return Endpoint(provider, url, key, self._key.source)

    async def _model(self, endpoint: Endpoint, name: str) -> Model:
        expires, model = self._models.get((endpoint.base_url, name), (0, None))
        if model is None or time.monotonic() > expires:
            from .models import read_model

            try:
                question = json.dumps({"model": name}).encode()
                answer = await self.http.json(endpoint, "/api/show", _headers(endpoint), question)
            except LlmError as error:
                raise _advised(error, name, None) from None
            model = read_model(name, answer, self._config.context_window)
            self._models[endpoint.base_url, name] = time.monotonic() + FRESH_SECONDS, model
        return model


def _headers(endpoint: Endpoint) -> dict[str, str]:
    return {"authorization": f"Bearer {endpoint.key}"} if endpoint.key else {}


def _advised(error: LlmError, model: str, window: int | None) -> LlmError:
    """Add the fix to the failures that have one. None of these passes with a retry."""
    said = str(error)
    if error.status == 404 and "model" in said and "not found" in said:
        advice = f"Get it with `ollama pull {model}`."
    elif window and error.code == "CONTEXT_WINDOW_EXCEEDED":
        advice = f"The context is {window:,} tokens; see `context_window` in the config of llm-ollama."
    elif window and "requires more system memory" in said:
        advice = f"Lower `context_window` (now {window:,}) in the config of llm-ollama, or use a smaller model."
    else:
        return error
    return LlmError.of(replace(error.failure, message=f"{said.rstrip('.')}. {advice}", permanent=True))
