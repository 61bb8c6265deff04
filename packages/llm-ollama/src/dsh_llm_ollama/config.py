"""The plugin's settings."""

import re

from dsh_wire import HttpConfig
from pydantic import Field, JsonValue, PositiveInt, field_validator

_DURATION = r"-?((\d+(\.\d*)?|\.\d+)(ns|us|µs|ms|s|m|h))+"


class Config(HttpConfig):
    default_model: str | None = None
    """What "ollama" alone means; else the model that was pulled last."""
    context_window: PositiveInt | None = None
    """The context to load each model with, up to its own limit. Memory use grows with it."""
    keep_alive: int | str | None = None
    """How long a model stays loaded: seconds, or a duration such as "10m". Negative is for ever."""
    options: dict[str, JsonValue] = Field(default_factory=dict)
    """Ollama's own options, such as `seed` or `num_gpu`. A request's settings take precedence."""

    @field_validator("keep_alive")
    @classmethod
    def _a_duration(cls, value: int | str | None) -> int | str | None:
        if isinstance(value, str) and re.fullmatch(r"-?\d+", value):  # As `!env` gives it.
            return int(value)
        if isinstance(value, str) and not re.fullmatch(_DURATION, value):
            raise ValueError("must be seconds, or a duration such as 10m or 1h30m")
        return value

    @field_validator("options")
    @classmethod
    def _one_context_size(cls, options: dict[str, JsonValue]) -> dict[str, JsonValue]:
        if "num_ctx" in options:
            raise ValueError("set `context_window` in place of `num_ctx`")
        return options
