"""Models, keys and endpoints. A key goes in, and nothing returns it."""

from contextlib import suppress
from typing import Literal

import anyio
from cordis.loader import Loader
from dsh_agent import WORKSPACE, AgentError, DefaultModel
from dsh_base import bare_key, offered_models
from dsh_llm import LlmError, ProviderInfo, well_formed
from dsh_workspace import SANDBOX_MODES, Permissions
from starlette.requests import Request
from starlette.responses import Response

from ..endpoints import Endpoints
from ..http import Body, Json, problem_of, read, route
from ..hub import Hub

_TEST_SECONDS = 15


class Key(Body):
    key: str


class Endpoint(Body):
    base_url: str
    api: Literal["chat", "responses"] = "chat"
    model: str = ""
    key: str = ""


async def _local_folder(folder: str) -> str:
    return str(await anyio.Path(folder).resolve())


async def defaults(hub: Hub, request: Request) -> object:
    """What a new session starts with."""
    ctx, model, workspace = hub.ctx, None, "."
    with suppress(AgentError, OSError), anyio.move_on_after(3):  # It may be on another machine.
        workspace = await ctx.waterfall(WORKSPACE, _local_folder, workspace)
    with suppress(AgentError, LlmError), anyio.move_on_after(3):
        model = "/".join(await ctx.llm.route(ctx[DefaultModel].choose()))
    row = ctx[Loader].entries.get(Permissions.key)
    sandbox = Permissions.Config.model_validate(row.config or {}).mode if row and ctx.get(Permissions) else None
    return {
        "workspace": well_formed(workspace),
        "model": model,
        "sandbox": hub.sandbox or sandbox,
        "sandbox_modes": SANDBOX_MODES,
    }


async def models(hub: Hub, request: Request) -> object:
    groups: dict[str, Json] = {}
    for model, about in await offered_models(hub.ctx.llm):
        if (provider := model.partition("/")[0]) not in groups:
            groups[provider] = {"provider": provider, "name": hub.ctx.llm.describe(provider).name, "models": []}
        groups[provider]["models"].append({"id": model, "about": about})
    return list(groups.values())


async def model(hub: Hub, request: Request) -> object:
    return await hub.ctx.llm.resolve_model(*await hub.ctx.llm.route(request.path_params["model"]))


def _describe(hub: Hub, provider: ProviderInfo) -> Json:
    variable, endpoints = provider.key_env or provider.optional_key_env, hub.ctx.get(Endpoints)
    found = hub.ctx.credentials.find(variable) if variable else None
    saved = endpoints.routes.get(provider.id) if endpoints else None
    return {
        "id": provider.id,
        "name": provider.name or provider.id,
        "needs_key": provider.key_env is not None,
        "has_key": provider.has_key,
        "key_env": variable,
        "key_source": found and found.source,
        "endpoint": saved and {"base_url": saved.get("base_url"), "api": saved.get("api", "chat")},
    }


async def providers(hub: Hub, request: Request) -> object:
    return [_describe(hub, provider) for provider in hub.ctx.llm.list_providers()]


async def set_key(hub: Hub, request: Request) -> object:
    provider = hub.ctx.llm.describe(request.path_params["provider"])
    key = bare_key((await read(request, Key)).key) if request.method == "PUT" else None
    if variable := provider.key_env or provider.optional_key_env:
        hub.ctx.credentials.store(variable, key)
    elif key is not None and (endpoints := hub.ctx.get(Endpoints)) and provider.id in endpoints.routes:
        await endpoints.add_key(provider.id, key)
    else:
        raise AgentError(f"{provider.id!r} reads no key from a variable.", "UNSUPPORTED")
    hub.announce("plugins")
    return _describe(hub, hub.ctx.llm.describe(provider.id))


async def test(hub: Hub, request: Request) -> object:
    llm = hub.ctx.llm
    provider = llm.describe(request.path_params["provider"]).id
    try:
        with anyio.fail_after(_TEST_SECONDS):
            await llm.check(provider)
            return {"models": [f"{provider}/{model.id}" for model in await llm.list_models(provider)], "error": None}
    except TimeoutError:
        return {"models": [], "error": {"code": "TIMEOUT", "message": f"No answer in {_TEST_SECONDS} s."}}
    except LlmError as error:
        return {"models": [], "error": problem_of(error)}


def _endpoints(hub: Hub) -> Endpoints:
    if (endpoints := hub.ctx.get(Endpoints)) is None:
        raise AgentError("The row saved-endpoints is not running. The Plugins page says why.", "NO_SERVICE")
    return endpoints


async def add_endpoint(hub: Hub, request: Request) -> object:
    name, given = request.path_params["name"], await read(request, Endpoint)
    await _endpoints(hub).add(name, given.base_url, given.api, given.model.strip(), bare_key(given.key))
    return _describe(hub, hub.ctx.llm.describe(name))


async def remove_endpoint(hub: Hub, request: Request) -> object:
    await _endpoints(hub).remove(request.path_params["name"])
    return Response(status_code=204)


ROUTES = [
    route("GET", "/defaults", defaults),
    route("GET", "/models", models),
    route("GET", "/models/{model:path}", model),
    route("GET", "/providers", providers),
    route("PUT", "/providers/{provider}/key", set_key),
    route("DELETE", "/providers/{provider}/key", set_key),
    route("POST", "/providers/{provider}/test", test),
    route("PUT", "/endpoints/{name}", add_endpoint),
    route("DELETE", "/endpoints/{name}", remove_endpoint),
]
