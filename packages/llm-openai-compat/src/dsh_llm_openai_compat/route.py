"""A preset and its config as one: where requests go, with which key, under which switches."""

import os
from dataclasses import replace
from urllib.parse import urlsplit

from dsh_llm import ApiKey, Credentials, LlmError, ProviderInfo
from dsh_wire import Endpoint, base_url

from .compat import Compat, combine, matching
from .config import RouteConfig
from .presets import PRESETS, Preset


class Route:
    def __init__(self, name: str, config: RouteConfig, credentials: Credentials) -> None:
        self.name = name
        self.config = config
        self.preset = preset = _preset(name, config)
        self._key = ApiKey(name, config, credentials, preset.key_env)
        self._needs_key = bool(config.api_key is not None or config.api_key_env or preset.host != "self")
        self.default_model = config.default_model or preset.default_model
        self.discovers = config.discover and preset.listing != "none"

    def describe(self) -> ProviderInfo:
        present = self._key.present
        variable = self._key.env if present or self._needs_key else None
        optional = None if self._needs_key else self._key.env
        return ProviderInfo(self.name, self.preset.name, self.default_model, variable, present, optional)

    def compat(self, model: str, told: Compat | None = None) -> Compat:
        """What the server `told` beats the table, and config beats both."""
        known = [self.preset.compat, *matching(self.preset.models, model), *([told] if told else [])]
        return combine([*known, self.config, *matching(self.config.models, model)])

    def endpoint(self) -> Endpoint:
        """The address and key as they stand now. Raises if either is missing."""
        key = self._key.get() if self._needs_key or self._key.present else None
        preset, variable = self.preset, self.preset.url_env or ""
        if not (self.config.base_url or preset.base_url or os.environ.get(variable, "").strip()):
            advice = f"Set {variable}, or `base_url` in its config."
            raise LlmError(f"There is no address for {self.name!r}. {advice}", "INVALID_ENDPOINT")
        url = urlsplit(base_url(self.config.base_url, variable, preset.base_url))
        url = url if url.path.strip("/") else url._replace(path=preset.path)
        secrets = tuple(word for value in self.config.headers.values() for word in value.get_secret_value().split())
        return Endpoint(self.name, url.geturl(), key, self._key.source, secrets)

    def headers(self, endpoint: Endpoint) -> dict[str, str]:
        headers = {}
        if endpoint.key is not None:
            name = self.config.key_header
            headers[name or "authorization"] = endpoint.key if name else f"Bearer {endpoint.key}"
            if self._key.env == self.preset.key_env:
                for header, variable in self.preset.header_env.items():
                    if value := os.environ.get(variable, "").strip():
                        headers[header] = value
        return headers | {name: value.get_secret_value() for name, value in self.config.headers.items()}


def _preset(name: str, config: RouteConfig) -> Preset:
    preset = PRESETS.get(config.like or name, Preset())
    # A provider's key is for its own host. Config that points elsewhere must name a key itself.
    moved = preset.host == "provider" and _origin(config.base_url or preset.base_url) != _origin(preset.base_url)
    if moved or config.like:
        return replace(preset, host="self", key_env=None, header_env={})
    return preset


def _origin(url: str) -> tuple[str, str]:
    parts = urlsplit(url)
    return parts.scheme, parts.netloc.lower()
