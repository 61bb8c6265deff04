"""The `openai` SDK as a transport. It is given encoded bytes, and its response is read as bytes."""

from collections.abc import Mapping

import httpx2
import openai
from dsh_wire.client import CONNECT_TIMEOUT, HEADERS, HttpClient, OpenResponse

_STATUS = "dsh_status"


class _Sealed(openai.AsyncOpenAI):
    """Sends none of what the SDK finds in the environment: organisation, project, custom headers."""

    @property
    def default_headers(self) -> dict[str, str | openai.Omit]:
        return {"accept": "text/event-stream", **HEADERS}


async def _hide_status(response: httpx2.Response) -> None:
    """The SDK reads an error's body with no limit, and loses the status if that read fails."""
    response.extensions[_STATUS], response.status_code = response.status_code, 200


class SdkClient(HttpClient):
    errors = (openai.APIConnectionError, httpx2.HTTPError, httpx2.InvalidURL)

    def connect(self) -> None:
        http = openai.DefaultAioHttpClient(
            limits=httpx2.Limits(max_connections=0, keepalive_expiry=30),  # None would mean aiohttp's 100.
            follow_redirects=False,
            event_hooks={"response": [_hide_status]},
        )
        # Each request brings its own address and key. These only stop the SDK from looking for others.
        self._sdk = _Sealed(
            api_key="unused",
            admin_api_key="",
            base_url="http://unused.invalid",
            http_client=http,
            timeout=httpx2.Timeout(None, connect=CONNECT_TIMEOUT),
            max_retries=0,
        )

    async def send(self, url: str, body: bytes | None, headers: Mapping[str, str]) -> OpenResponse:
        options: openai.RequestOptions = {"headers": {"authorization": openai.omit, **headers}}
        response = await self._sdk.post(url, cast_to=httpx2.Response, content=body, options=options, stream=True)
        response.status_code = response.extensions[_STATUS]
        return response

    async def aclose(self) -> None:
        await self._sdk.close()
