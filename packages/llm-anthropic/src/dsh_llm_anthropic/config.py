"""The plugin's settings."""

from typing import Literal

from cordis import PluginConfig
from dsh_wire import BaseUrl, HttpConfig
from pydantic import Field, PositiveInt, field_validator

ROUTE = "anthropic"


class ModelConfig(PluginConfig):
    """What is known of a model. Each field that is set replaces the built-in one."""

    context_window: PositiveInt | None = None
    """The context size, in tokens."""
    max_output_tokens: PositiveInt | None = None
    """The most that the model can write."""
    images: bool | None = None
    """Whether it can see images."""


class RouteSettings(HttpConfig):
    auth: Literal["x-api-key", "bearer"] = "x-api-key"
    """The header that carries the key."""
    default_model: str | None = None
    """What the route's name alone means."""
    models: dict[str, ModelConfig] = Field(default_factory=dict)
    """Models to list, by id."""
    reasoning_effort: Literal["off", "low", "medium", "high", "xhigh", "max"] | None = None
    """The effort of a request that names none; else the model's own."""
    max_tokens: PositiveInt | None = None
    """The output cap of a request that names none; else the most that the model can write."""
    cache: Literal["5m", "1h", "off"] = "5m"
    """How long the provider keeps a prompt for the next request."""
    cache_marks: Literal["automatic", "blocks"] = "automatic"
    """Use "blocks" for an endpoint that refuses or ignores a top-level `cache_control`."""
    drop_stale_thinking: bool = True
    """Have the API drop thinking whose earlier history has changed, rather than refuse the request."""


class Route(RouteSettings):
    """A compatible endpoint. It inherits nothing from the `anthropic` route, least of all its key."""

    base_url: BaseUrl


class Config(RouteSettings):
    providers: dict[str, Route] = Field(default_factory=dict)
    """More routes, by name."""

    @field_validator("providers")
    @classmethod
    def _not_the_built_in_route(cls, providers: dict[str, Route]) -> dict[str, Route]:
        if ROUTE in providers:
            raise ValueError(f"the route {ROUTE!r} is built in, so put its settings beside `providers`")
        return providers
