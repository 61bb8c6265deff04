"""The row's config: which routes there are, and how each differs from its preset."""

import re
from typing import Annotated, Self

from cordis import PluginConfig, suggest
from dsh_wire import HttpConfig
from pydantic import AfterValidator, PositiveFloat, SecretStr, model_validator

from .compat import Compat
from .presets import PRESETS


def _preset(name: str) -> str:
    if name not in PRESETS:
        raise ValueError(f"{name!r} is not a preset.{suggest(name, PRESETS)}")
    return name


def _header_name(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9_.-]+", name):
        raise ValueError("must be a header's name")
    return name.lower()


def _header_value(value: SecretStr) -> SecretStr:
    if not re.fullmatch(r"[ -~]*", value.get_secret_value()):
        raise ValueError("must be one line of ASCII text")
    return value


PresetName = Annotated[str, AfterValidator(_preset)]
HeaderName = Annotated[str, AfterValidator(_header_name)]


class RouteConfig(HttpConfig, Compat):
    """One route: its address and key, and any switch of `Compat`."""

    like: PresetName | None = None
    """A preset whose switches apply. Its address and key never do."""
    key_header: HeaderName | None = None
    """The header that holds the bare key, in place of `Authorization: Bearer`."""
    headers: dict[HeaderName, Annotated[SecretStr, AfterValidator(_header_value)]] = {}  # noqa: RUF012
    """More headers. Their values are treated as secrets."""
    default_model: str | None = None
    """What the route's name alone means."""
    models: dict[str, Compat] = {}  # noqa: RUF012
    """Switches by a model's id, or by a pattern such as `qwen*`."""
    discover: bool = True
    """Whether to ask the server for its models and their sizes."""


class Config(PluginConfig):
    providers: dict[str, RouteConfig] = {}  # noqa: RUF012
    """New routes, and changes to presets."""
    presets: tuple[PresetName, ...] = tuple(PRESETS)
    """The presets that become routes without being named in `providers`."""
    idle_timeout: PositiveFloat | None = None
    """For each route that sets none."""

    @model_validator(mode="after")
    def _have_addresses(self) -> Self:
        for name, route in self.providers.items():
            if "/" in name or name.split() != [name]:
                raise ValueError(f"{name!r} cannot be a route: use no slash or space")
            if name in PRESETS and route.like is not None:
                raise ValueError(f"providers.{name} is a preset, so it takes no `like`")
            if name not in PRESETS and route.base_url is None:
                raise ValueError(f"providers.{name} needs a `base_url`, as it is no preset.{suggest(name, PRESETS)}")
        return self

    def routes(self) -> dict[str, RouteConfig]:
        routes = dict.fromkeys(self.presets, RouteConfig()) | self.providers
        for name, route in routes.items():
            if self.idle_timeout is not None and "idle_timeout" not in route.model_fields_set:
                routes[name] = route.model_copy(update={"idle_timeout": self.idle_timeout})
        return routes
