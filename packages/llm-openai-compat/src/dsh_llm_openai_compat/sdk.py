"""The `openai` SDK as a transport. It is given encoded bytes, and its response is read as bytes."""

import asyncio
import base64
from collections.abc import AsyncGenerator, Mapping
from contextlib import aclosing

import aiohttp
import anyio
import httpx2
import openai
from dsh_llm import LlmError, StreamChunk
from dsh_wire import Decoder, Endpoint
from dsh_wire.client import CONNECT_TIMEOUT
from dsh_wire.response import read_stream

_STATUS = "dsh_status"
_FAILURES = (
    openai.APIConnectionError,
    httpx2.HTTPError,
    aiohttp.ClientError,
    aiohttp.http.HttpProcessingError,
    OSError,
)
_BAD_PROXY = (aiohttp.ClientProxyConnectionError, aiohttp.ClientHttpProxyError)
_NO_CONNECTION = (
    aiohttp.ClientConnectorError,
    aiohttp.ConnectionTimeoutError,
    aiohttp.InvalidURL,
    aiohttp.NonHttpUrlClientError,
    *_BAD_PROXY,
)


class _Sealed(openai.AsyncOpenAI):
    """Sends none of what the SDK finds in the environment: organisation, project, custom headers."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"accept": "text/event-stream", "content-type": "application/json", "user-agent": "dsh-python"}


async def _hide_status(response: httpx2.Response) -> None:
    """The SDK reads an error's body with no limit, and loses the status if that read fails."""
    response.extensions[_STATUS], response.status_code = response.status_code, 200


class SdkClient:
    """One attempt a call, no redirects, no cap on connections; proxy variables are honoured."""

    def __init__(self, idle_timeout: float) -> None:
        self._idle_timeout = idle_timeout
        self._reached: set[str] = set()
        timeout = httpx2.Timeout(idle_timeout, connect=CONNECT_TIMEOUT)
        try:
            http = openai.DefaultAioHttpClient(
                limits=httpx2.Limits(max_connections=0, keepalive_expiry=30),  # None would mean aiohttp's 100.
                follow_redirects=False,
                event_hooks={"response": [_hide_status]},
            )
        except (ValueError, httpx2.InvalidURL):
            raise LlmError("HTTPS_PROXY, HTTP_PROXY, ALL_PROXY or NO_PROXY is not valid.", "INVALID_ENDPOINT") from None
        except OSError as error:
            raise LlmError(f"Cannot load SSL_CERT_FILE or SSL_CERT_DIR: {error}", "INVALID_ENDPOINT") from None
        # Each request brings its own address and key. These only stop the SDK from looking for others.
        self._sdk = _Sealed(
            api_key="unused",
            admin_api_key="",
            base_url="http://unused.invalid",
            http_client=http,
            timeout=timeout,
            max_retries=0,
        )

    async def stream(
        self, endpoint: Endpoint, path: str, body: bytes, headers: Mapping[str, str], decoder: Decoder
    ) -> AsyncGenerator[StreamChunk, None]:
        """POST `body` and decode the streamed answer."""
        response = await self._post(endpoint, path, body, headers)
        data = self._read(endpoint, response)
        try:
            status = response.extensions[_STATUS]
            async with aclosing(read_stream(endpoint, status, response.headers, data, decoder)) as chunks:
                async for chunk in chunks:
                    yield chunk
        finally:
            with anyio.CancelScope(shield=True):
                await data.aclose()
                await response.aclose()

    async def aclose(self) -> None:
        await self._sdk.close()

    async def _post(self, endpoint: Endpoint, path: str, body: bytes, headers: Mapping[str, str]) -> httpx2.Response:
        url = httpx2.URL(endpoint.url(path))
        if url.userinfo:  # aiohttp refuses a URL's password beside the header that httpx makes of it.
            if "authorization" in headers:
                problem = f"The base URL of {endpoint.provider} has a password, which would take the API key's header."
                raise LlmError(problem, "INVALID_ENDPOINT")
            login = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            url, headers = url.copy_with(userinfo=b""), {**headers, "authorization": f"Basic {login}"}
        options: openai.RequestOptions = {"headers": {"authorization": openai.omit, **headers}}
        try:
            async with asyncio.timeout(CONNECT_TIMEOUT + self._idle_timeout):  # Sending can stall too.
                response = await self._sdk.post(
                    str(url), cast_to=httpx2.Response, content=body, options=options, stream=True
                )
        except _FAILURES as error:
            raise self._failed(endpoint, error) from None
        self._reached.add(endpoint.base_url)
        return response

    async def _read(self, endpoint: Endpoint, response: httpx2.Response) -> AsyncGenerator[bytes, None]:
        try:
            async for data in response.aiter_bytes():
                yield data
        except _FAILURES as error:
            raise self._failed(endpoint, error) from None

    def _failed(self, endpoint: Endpoint, error: Exception) -> LlmError:
        # The SDK calls any lost connection a timeout, so go by what aiohttp raised underneath.
        cause: BaseException = error
        while isinstance(cause, openai.APIError | httpx2.HTTPError) and cause.__cause__ is not None:
            cause = cause.__cause__
        if isinstance(cause, _NO_CONNECTION):
            new = endpoint.base_url not in self._reached
            return endpoint.unreachable(cause, permanent=new, proxy=isinstance(cause, _BAD_PROXY))
        return endpoint.timed_out(self._idle_timeout) if isinstance(cause, TimeoutError) else endpoint.broke(cause)
