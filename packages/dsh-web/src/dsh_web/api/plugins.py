"""The plugin tree. Config is left out, because a local plugin may keep a key in any field."""

import anyio
from cordis import ConfigError
from cordis.loader import Loader
from starlette.requests import Request

from ..endpoints import Endpoints
from ..http import route
from ..hub import Hub


async def plugins(hub: Hub, request: Request) -> object:
    rows = hub.ctx[Loader].plugins()
    if (endpoints := hub.ctx.get(Endpoints)) and endpoints.problems:
        for row in (row for row in rows if Endpoints.key in row["provides"]):
            row["problem"] = "\n".join(endpoints.problems)
    return {"plugins": rows, "problem": hub.news["problem"]}


async def reload(hub: Hub, request: Request) -> object:
    try:
        with anyio.CancelScope(shield=True):
            changed = await hub.ctx[Loader].reload()
    except ConfigError as error:
        hub.reload_failed(error)
        raise
    if not changed:
        hub.reloaded([])
    return {"reloaded": changed}


ROUTES = [route("GET", "/plugins", plugins), route("POST", "/plugins/reload", reload)]
