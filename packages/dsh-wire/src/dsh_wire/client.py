"""The HTTP client that adapters share: httpx's API on aiohttp's connection pool."""

import asyncio
import base64
import json
from collections.abc import AsyncGenerator, AsyncIterator, Mapping
from contextlib import asynccontextmanager
from functools import lru_cache
from time import monotonic
from typing import Any, ClassVar, Protocol
from urllib.parse import unquote, urlsplit

import aiohttp
import anyio
import httpx
from aiohttp.http_exceptions import ContentLengthError, TransferEncodingError
from dsh_llm import LlmError, StreamChunk
from httpx_aiohttp import HttpxAiohttpClient

from .decoder import Decoder, malformed
from .endpoint import Endpoint
from .response import RawResponse, checked_body, decode
from .silence import Silence

__all__ = ["CONNECT_TIMEOUT", "HEADERS", "HttpClient", "OpenResponse"]

CONNECT_TIMEOUT = 15.0
"""Seconds in which a connection must be made."""
HEADERS = {"user-agent": "dsh-python", "content-type": "application/json"}
"""What every request sends."""

_parsed = lru_cache(maxsize=256)(httpx.URL)
_NETWORK_ERRORS = (aiohttp.ClientError, aiohttp.http.HttpProcessingError, OSError)
_CUT = (ContentLengthError, TransferEncodingError)
_BAD_PROXY = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError)
_NOT_CONNECTED = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
    *_BAD_PROXY,
)


class OpenResponse(Protocol):
    """What the responses of httpx, and of the SDKs that are built on its forks, have in common."""

    status_code: int

    @property
    def headers(self) -> Mapping[str, str]: ...
    @property
    def stream(self) -> Any: ...
    def aiter_bytes(self) -> AsyncIterator[bytes]: ...
    async def aclose(self) -> None: ...


class HttpClient:
    """One attempt a call, no redirects, no cap on connections; proxy variables are honoured.

    To send through an SDK that runs on aiohttp, override `errors`, `connect`, `send` and `aclose`.
    """

    errors: ClassVar[tuple[type[Exception], ...]] = (httpx.HTTPError, httpx.InvalidURL)
    """What the library wraps aiohttp's errors in."""

    def __init__(self, idle_timeout: float) -> None:
        self.idle_timeout = idle_timeout
        self._reached: set[str] = set()
        try:
            self.connect()
        except (ValueError,) + self.errors:  # noqa: RUF005 - mypy cannot follow a star here
            raise LlmError("HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY is not valid.", "INVALID_ENDPOINT") from None
        except OSError as error:
            raise LlmError(f"Cannot load SSL_CERT_FILE or SSL_CERT_DIR: {error}", "INVALID_ENDPOINT") from None

    def connect(self) -> None:
        """Make the underlying client. It needs no read timeout."""
        # Unlike passing `transport=`, this subclass keeps httpx's handling of HTTPS_PROXY and NO_PROXY.
        self._http = HttpxAiohttpClient(
            verify=httpx.create_ssl_context(),
            timeout=httpx.Timeout(None, connect=CONNECT_TIMEOUT),
            limits=httpx.Limits(max_connections=None, keepalive_expiry=30),
            headers=HEADERS,
        )
        self._headers, self._extensions = dict(self._http.headers), {"timeout": self._http.timeout.as_dict()}

    async def send(self, url: str, body: bytes | None, headers: Mapping[str, str]) -> OpenResponse:
        """POST `body`, or GET if there is none. Return the response unread, whatever its status."""
        # Not `build_request`, which is slow, and would send one route's cookies to another on the same host.
        merged = self._headers | {name.lower(): value for name, value in headers.items()}
        method = "GET" if body is None else "POST"
        request = httpx.Request(method, _parsed(url), content=body, headers=merged, extensions=self._extensions)
        return await self._http.send(request, stream=True)

    async def aclose(self) -> None:
        """Close every connection."""
        await self._http.aclose()

    def stream(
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
        return decode(endpoint, self._open(endpoint, path, body, headers), decoder, json_lines=json_lines)

    async def json(self, endpoint: Endpoint, path: str, headers: Mapping[str, str], body: bytes | None = None) -> Any:
        """GET a JSON document, or POST `body` for one."""
        async with self._open(endpoint, path, body, headers) as response:
            text = await (await checked_body(endpoint, response)).text()
        try:
            return json.loads(text)
        except (ValueError, RecursionError):
            raise LlmError.of(endpoint.word(malformed(f"{path} is not JSON").failure)) from None

    @asynccontextmanager
    async def _open(
        self, endpoint: Endpoint, path: str, body: bytes | None, headers: Mapping[str, str]
    ) -> AsyncIterator[RawResponse]:
        url, headers = _with_login_as_header(endpoint, endpoint.url(path), headers)
        try:
            async with asyncio.timeout(self.idle_timeout):
                response = await self.send(url, body, headers)
        except self.errors + _NETWORK_ERRORS as error:
            raise self._translate(endpoint, error) from None
        self._reached.add(endpoint.base_url)
        data = self._read(endpoint, response)
        try:
            yield RawResponse(response.status_code, response.headers, data)
        finally:
            with anyio.CancelScope(shield=True):
                await data.aclose()
                await response.aclose()

    async def _read(self, endpoint: Endpoint, response: OpenResponse) -> AsyncGenerator[bytes, None]:
        silence = Silence(self.idle_timeout, response.aclose)
        try:
            silence.since = monotonic()
            # A live stream has a read for each token, and httpx's layers would have nothing to do for most.
            async for data in response.aiter_bytes() if "content-encoding" in response.headers else response.stream:
                silence.since = None
                yield data
                silence.since = monotonic()
        except self.errors + _NETWORK_ERRORS as error:
            if not silence.expired:
                raise self._translate(endpoint, error) from None
        finally:
            silence.stop()
        if silence.expired:
            raise endpoint.timed_out(self.idle_timeout)

    def _translate(self, endpoint: Endpoint, error: BaseException) -> LlmError:
        # The wrappers blur what happened, so go by what aiohttp raised.
        while isinstance(error, self.errors) and error.__cause__ is not None:
            error = error.__cause__
        if isinstance(error, _NOT_CONNECTED):
            never = endpoint.base_url not in self._reached
            return endpoint.unreachable(error, permanent=never, proxy=isinstance(error, _BAD_PROXY))
        if isinstance(error, _CUT) or isinstance(error.__cause__, _CUT):  # Their own text reads like an HTTP 400.
            return endpoint.broke(EOFError("the answer was cut off"))
        return endpoint.timed_out(self.idle_timeout) if isinstance(error, TimeoutError) else endpoint.broke(error)


def _with_login_as_header(endpoint: Endpoint, url: str, headers: Mapping[str, str]) -> tuple[str, Mapping[str, str]]:
    """aiohttp refuses a URL's password beside the header that httpx makes of it."""
    parts = urlsplit(url)
    if parts.username is None:
        return url, headers
    if "authorization" in map(str.lower, headers):
        problem = f"The base URL of {endpoint.provider} has a password, which would take the API key's header."
        raise LlmError(problem, "INVALID_ENDPOINT")
    login = base64.b64encode(unquote(f"{parts.username}:{parts.password or ''}").encode()).decode()
    bare = parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()
    return bare, {**headers, "authorization": f"Basic {login}"}
