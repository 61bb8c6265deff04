"""Reading requests and writing answers, the same way for every route."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from typing import TYPE_CHECKING, Any, TypeAlias, TypeVar

from cordis import CordisError, explain
from dsh_agent import AgentError
from dsh_llm import LlmError, well_formed
from pydantic import BaseModel, ConfigDict, ValidationError
from pydantic_core import to_json
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.routing import Route

if TYPE_CHECKING:
    from .hub import Hub

Json: TypeAlias = dict[str, Any]
Handler: TypeAlias = "Callable[[Hub, Request], Awaitable[object]]"

MAX_BODY_BYTES = 64 << 10

_STATUS = {
    **dict.fromkeys(("SESSION_NOT_FOUND", "NOT_FOUND"), 404),
    **dict.fromkeys(("SESSION_BUSY", "READ_ONLY", "NOT_ASKED", "NAME_TAKEN"), 409),
    "TOO_LARGE": 413,
    "STORE_FAILED": 500,
    "NO_SERVICE": 503,
}


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, defer_build=True, val_json_bytes="base64")


B = TypeVar("B", bound=Body)


def answer(value: object, status: int = 200) -> Response:
    return Response(to_json(value, inf_nan_mode="null"), status, media_type="application/json")


def failure(status: int, code: str, message: str) -> Response:
    return answer({"error": {"code": code, "message": well_formed(message)}}, status)


def problem_of(error: BaseException) -> Json:
    code = error.code if isinstance(error, AgentError | LlmError | CordisError) else "UNKNOWN"
    return {"code": code, "message": well_formed(str(error) or explain(error))}


def route(method: str, path: str, handler: Handler) -> Route:
    """The handler returns a response, or a value to send as JSON."""

    async def endpoint(request: Request) -> Response:
        try:
            result = await handler(request.app.state.hub, request)
        except (AgentError, LlmError, CordisError) as error:
            return failure(_STATUS.get(error.code, 400), error.code, str(error))
        except ClientDisconnect:
            return Response(status_code=400)
        return result if isinstance(result, Response) else answer(result)

    return Route(f"/api{path}", endpoint, methods=[method])


async def read(request: Request, shape: type[B], limit: int = MAX_BODY_BYTES) -> B:
    size = f"{limit >> 20} MiB" if limit >> 20 else f"{limit >> 10} KiB"
    too_large, data = AgentError(f"The request is over the limit of {size}.", "TOO_LARGE"), bytearray()
    if int(request.headers.get("content-length", 0)) > limit:
        raise too_large
    async for piece in request.stream():
        data += piece
        if len(data) > limit:
            raise too_large
    try:
        return shape.model_validate_json(data.removeprefix(b"\xef\xbb\xbf") or b"{}")
    except ValidationError as error:
        # Without the input, which may be a key.
        issues = (f"{'.'.join(map(str, issue['loc'])) or 'The body'}: {issue['msg']}." for issue in error.errors()[:5])
        raise AgentError(" ".join(issues), "INVALID_REQUEST") from None


def number(request: Request, name: str, default: int) -> int:
    """A count from the query."""
    given = request.query_params.get(name)
    if given is not None and not (given.isdecimal() and len(given) < 13):
        raise AgentError(f"`{name}` must be a whole number from 0 up.", "INVALID_REQUEST")
    return default if given is None else int(given)
