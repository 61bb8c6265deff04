"""The base of an adapter that speaks HTTP."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING

from dsh_llm import KeyConfig, LlmAdapter, LlmError
from pydantic import PositiveFloat

from .endpoint import BaseUrl, Endpoint

if TYPE_CHECKING:
    from .client import HttpClient


class HttpConfig(KeyConfig):
    """Base for an HTTP adapter's Config."""

    base_url: BaseUrl | None = None
    """The API's address, in place of the provider's own."""
    idle_timeout: PositiveFloat = 300
    """Seconds of silence from the provider after which a request fails."""


class HttpAdapter(LlmAdapter):
    """Owns a client. The HTTP stack is imported on the first request, so an unused adapter costs little."""

    def __init__(self, idle_timeout: float) -> None:
        self._idle_timeout = idle_timeout
        self._client: HttpClient | None = None

    @property
    def http(self) -> HttpClient:
        if self._client is None:
            from .client import HttpClient

            self._client = HttpClient(self._idle_timeout)
        return self._client

    async def probe(self, endpoint: Endpoint, path: str, headers: Mapping[str, str]) -> None:
        """A `check` for a server that lists no models: POST an empty request, and expect it to be called invalid."""
        try:
            await self.http.json(endpoint, path, headers, b"{}")
        except LlmError as error:
            if error.code != "INVALID_REQUEST" or error.status not in (400, 422):
                raise

    async def aclose(self) -> None:
        client, self._client = self._client, None
        if client is not None:
            await client.aclose()
