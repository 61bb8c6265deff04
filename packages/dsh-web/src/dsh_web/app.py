"""The page, its files, and the API's routes."""

import mimetypes
from pathlib import Path

from cordis import explain
from starlette.applications import Starlette
from starlette.exceptions import HTTPException
from starlette.requests import Request
from starlette.responses import HTMLResponse, Response
from starlette.routing import Mount, Route
from starlette.staticfiles import StaticFiles

from .api import chat, models, plugins, sessions
from .http import failure
from .hub import Hub

_STATIC = Path(__file__).with_name("static")


def make_app(hub: Hub) -> Starlette:
    mimetypes.add_type("text/javascript", ".js")  # A system's own table may say otherwise, which stops modules.
    page = (_STATIC / "index.html").read_bytes()

    async def index(request: Request) -> Response:
        """It holds no data, and asks for the token itself."""
        return HTMLResponse(page, 200 if request.state.signed_in else 401)

    routes = [*sessions.ROUTES, *chat.ROUTES, *models.ROUTES, *plugins.ROUTES]
    app = Starlette(
        routes=[Route("/", index), Mount("/static", StaticFiles(directory=_STATIC)), *routes],
        exception_handlers={HTTPException: _explain, Exception: _explain},
    )
    app.state.hub = hub
    return app


async def _explain(request: Request, error: Exception) -> Response:
    if isinstance(error, HTTPException):
        return failure(error.status_code, "NO_ROUTE", f"There is no {request.method} {request.scope['path']}.")
    return failure(500, "UNKNOWN", explain(error))
