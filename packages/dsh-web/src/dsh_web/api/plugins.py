"""The plugin tree. Config is left out, because a local plugin may keep a key in any field."""

import anyio
from cordis import ConfigError, explain
from cordis.loader import Entry, Loader, Row
from starlette.requests import Request

from ..endpoints import Endpoints
from ..http import Json, route
from ..hub import Hub


def _describe(row: Row, entry: Entry | None) -> Json:
    fiber = entry.fiber if entry else None
    declared = [entry.plugin.provides] if entry and entry.plugin and entry.plugin.provides else []
    return {
        "id": row.id,
        "name": row.name,
        "origin": str(row.origin),
        "state": fiber.state if fiber else "failed" if entry else "disabled",
        "provides": (fiber and fiber.provides) or declared,
        "injects": entry.inject if entry else [],
        "waits_for": fiber.missing if fiber else [],
        "problem": (entry and entry.problem) or (explain(fiber.error) if fiber and fiber.error else None),
    }


async def plugins(hub: Hub, request: Request) -> object:
    loader = hub.ctx[Loader]
    rows = [_describe(row, loader.entries.get(row.id)) for row in loader.rows if row.is_plugin]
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
