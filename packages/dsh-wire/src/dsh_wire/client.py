"""The HTTP client that adapters share: httpx's API on aiohttp's connection pool."""

import asyncio
import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import aclosing, asynccontextmanager
from typing import Any

import aiohttp
import anyio
import httpx
from dsh_llm import LlmError, StreamChunk
from httpx_aiohttp import HttpxAiohttpClient

from .decoder import Decoder, malformed
from .endpoint import Endpoint
from .framing import Body
from .response import raise_for_status, read_stream

CONNECT_TIMEOUT = 15.0

_NETWORK_ERRORS = (httpx.HTTPError, aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_NOT_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ClientHttpProxyError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
)


class HttpClient:
    """One attempt a call, no redirects, no cap on connections; proxy variables are honoured."""

    def __init__(self, idle_timeout: float) -> None:
        self._idle_timeout = idle_timeout
        self._reached: set[str] = set()
        try:
            # Unlike passing `transport=`, this subclass keeps httpx's handling of HTTPS_PROXY and NO_PROXY.
            self._http = HttpxAiohttpClient(
                verify=httpx.create_ssl_context(),
                timeout=httpx.Timeout(idle_timeout, connect=CONNECT_TIMEOUT),
                limits=httpx.Limits(max_connections=None, keepalive_expiry=30),
                headers={"user-agent": "dsh-python", "content-type": "application/json"},
            )
        except (ValueError, httpx.InvalidURL):
            raise LlmError("HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY is not valid.", "INVALID_ENDPOINT") from None
        except OSError as error:
            raise LlmError(f"Cannot load SSL_CERT_FILE or SSL_CERT_DIR: {error}", "INVALID_ENDPOINT") from None

    async def stream(
        self,
        endpoint: Endpoint,
        path: str,
        body: bytes,
        headers: Mapping[str, str],
        decoder: Decoder,
        *,
        json_lines: bool = False,
    ) -> AsyncGenerator[StreamChunk, None]:
        """POST `body` and decode the streamed answer."""
        async with self._open(endpoint, path, body, headers) as (response, data):
            chunks = read_stream(endpoint, response.status_code, response.headers, data, decoder, json_lines=json_lines)
            async with aclosing(chunks):
                async for chunk in chunks:
                    yield chunk

    async def json(self, endpoint: Endpoint, path: str, headers: Mapping[str, str], body: bytes | None = None) -> Any:
        """GET a JSON document, or POST `body` for one."""
        async with self._open(endpoint, path, body, headers) as (response, data):
            content = Body(data)
            await raise_for_status(endpoint, response.status_code, response.headers, content)
            try:
                return json.loads(await content.text())
            except (ValueError, RecursionError):
                raise LlmError.of(endpoint.word(malformed(f"{path} is not JSON").failure)) from None

    async def aclose(self) -> None:
        await self._http.aclose()

    @asynccontextmanager
    async def _open(
        self, endpoint: Endpoint, path: str, body: bytes | None, headers: Mapping[str, str]
    ) -> AsyncIterator[tuple[httpx.Response, AsyncIterator[bytes]]]:
        method, url, auth = "GET" if body is None else "POST", httpx.URL(endpoint.url(path)), None
        if url.userinfo:  # aiohttp refuses a URL's password beside the header that httpx makes of it.
            url, auth = url.copy_with(userinfo=b""), (url.username, url.password)
        request = self._http.build_request(method, url, content=body, headers=headers)
        if auth and "authorization" in request.headers:
            problem = f"The base URL of {endpoint.provider} has a password, which would take the API key's header."
            raise LlmError(problem, "INVALID_ENDPOINT")
        try:
            # The transport's read timeout starts only once the request is sent, and sending can stall.
            async with asyncio.timeout(CONNECT_TIMEOUT + self._idle_timeout):
                response = await self._http.send(request, stream=True, auth=auth)
        except _NETWORK_ERRORS as error:
            raise self._translate(endpoint, error) from None
        self._reached.add(endpoint.base_url)
        data = self._read(endpoint, response)
        try:
            yield response, data
        finally:
            with anyio.CancelScope(shield=True):
                await data.aclose()
                await response.aclose()

    async def _read(self, endpoint: Endpoint, response: httpx.Response) -> AsyncGenerator[bytes, None]:
        try:
            async for data in response.aiter_bytes():
                yield data
        except _NETWORK_ERRORS as error:
            raise self._translate(endpoint, error) from None

    def _translate(self, endpoint: Endpoint, error: Exception) -> LlmError:
        if isinstance(error.__cause__, _NOT_CONNECTED):
            return endpoint.unreachable(
                error, permanent=endpoint.base_url not in self._reached, proxy=isinstance(error, httpx.ProxyError)
            )
        if isinstance(error, httpx.TimeoutException | TimeoutError):
            return endpoint.timed_out(self._idle_timeout)
        return endpoint.broke(error)
