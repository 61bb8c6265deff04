"""`ctx.endpoints`: the endpoints that were added in the web UI, for every profile.

They are kept in a file of their own, so the user's patch files are never rewritten.
"""

import hashlib
import json
import os
import re
from functools import cache
from importlib.metadata import entry_points
from typing import Any
from urllib.parse import urlsplit

import anyio
from cordis import ConfigError, Context, Fiber, Service
from dsh_agent import AgentError
from dsh_llm import SHIPPED_ROUTES, Credentials, Llm, home

_ADAPTER = "llm-openai-compat"


class Endpoints(Service):
    key = "endpoints"
    inject = (Llm, Credentials)

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._path = home() / "endpoints.json"
        self._mounted: dict[str, Fiber] = {}
        self._changing = anyio.Lock()
        self.routes: dict[str, dict[str, Any]] = {}
        """The adapter's settings for each."""

    async def setup(self) -> None:
        for name, route in self._read().items():
            self._mount(name, route)

    async def add(self, name: str, base_url: str, api: str, model: str | None, key: str | None) -> None:
        """Serve it at once, and keep it. Adding a name again replaces that endpoint and forgets its key."""
        if not re.fullmatch(r"[a-z0-9][a-z0-9_-]{0,39}", name):
            raise AgentError("A name has up to 40 of a-z, 0-9, _ and -.", "INVALID_ENDPOINT")
        route = {"base_url": _checked(base_url), "api": api} | ({"default_model": model} if model else {})
        await self._save(name, route, key or None)

    async def add_key(self, name: str, key: str) -> None:
        """For one that was added without."""
        await self._save(name, self.routes[name], key)

    @property
    def problems(self) -> list[str]:
        """Why an endpoint that was edited by hand is not served."""
        return [f"{name} in {self._path}: {fiber.error}" for name, fiber in self._mounted.items() if fiber.error]

    async def _save(self, name: str, route: dict[str, Any], key: str | None) -> None:
        if key is not None:  # Named after the address, so that no change of address can send it to another server.
            digest = hashlib.sha256(f"{name} {route.get('base_url')}".encode()).hexdigest()[:8]
            route = route | {"api_key_env": f"DSH_{name.replace('-', '_')}_{digest}_API_KEY".upper()}
        async with self._changing:
            if name not in self.routes and (name in self.ctx[Llm].providers or name in SHIPPED_ROUTES):
                raise AgentError(f"There is a provider named {name!r} already. Choose another name.", "NAME_TAKEN")
            _adapter()
            saved = self._read()
            if key is not None:
                self.ctx[Credentials].store(route["api_key_env"], key)
            self._write(saved | {name: route})
            await self._unmount(name, keep=route.get("api_key_env"))
            await self._mount(name, route)

    async def remove(self, name: str) -> None:
        async with self._changing:
            if name not in self.routes:
                raise AgentError(f"No endpoint named {name!r} was added here.", "NOT_FOUND")
            self._write({other: route for other, route in self._read().items() if other != name})
            await self._unmount(name)

    def _mount(self, name: str, route: dict[str, Any]) -> Fiber:
        config = {"presets": [], "providers": {name: route}}
        self._mounted[name] = self.ctx.plugin(_adapter(), config, name=f"{name} in {self._path.name}")
        self.routes[name] = route
        return self._mounted[name]

    async def _unmount(self, name: str, keep: str | None = None) -> None:
        if name in self.routes:
            variable = str(self.routes.pop(name).get("api_key_env"))
            await self._mounted.pop(name).dispose()
            if variable.startswith("DSH_") and variable != keep:
                self.ctx[Credentials].store(variable, None)

    def _read(self) -> dict[str, dict[str, Any]]:
        try:
            saved = json.loads(self._path.read_text("utf-8-sig").strip() or "{}")
        except (FileNotFoundError, NotADirectoryError):
            return {}
        except (OSError, ValueError) as error:
            raise ConfigError(f"Cannot read {self._path}: {error}.") from None
        if not isinstance(saved, dict) or not all(isinstance(route, dict) for route in saved.values()):
            raise ConfigError(f"{self._path} must hold an object with the settings of each endpoint, by name.")
        return saved

    def _write(self, routes: dict[str, dict[str, Any]]) -> None:
        path = self._path.resolve()
        draft = path.with_name(f".{path.name}.{os.getpid()}")
        try:
            path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            draft.write_text(json.dumps(routes, indent=2) + "\n")
            draft.replace(path)
        except OSError as error:
            raise AgentError(f"Cannot write {path}: {error.strerror}.", "STORE_FAILED") from None


@cache
def _adapter() -> object:
    for entry in entry_points(group="dsh.adapters", name=_ADAPTER):
        return entry.load()
    raise ConfigError(f"An endpoint needs the package dsh-{_ADAPTER}. Install it.")


def _checked(url: str) -> str:
    try:
        parts = urlsplit(url := url.strip())
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.split() == [url]
    except ValueError:
        valid = False
    if not valid:
        raise AgentError("The address must be a URL, such as http://127.0.0.1:8000/v1.", "INVALID_ENDPOINT")
    if "@" in parts.netloc or parts.query or parts.fragment:
        raise AgentError("The address is shown, so it may hold no password or query. Use the key.", "INVALID_ENDPOINT")
    return url.rstrip("/")
