"""Config values that remember where they were written, and references to the environment."""

from __future__ import annotations

import os
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from ..errors import ConfigError, masked


@dataclass(frozen=True, slots=True)
class Origin:
    """A layer, such as a file or a bundle, and a line in it."""

    layer: str
    line: int | None = None
    folder: Path | None = None
    """Where relative plugin paths start; the current folder if `None`."""

    def __str__(self) -> str:
        return self.layer if self.line is None else f"{self.layer}:{self.line}"

    def error(self, message: str) -> ConfigError:
        return ConfigError(f"{self}: {message}")


class LocatedDict(dict[str, Any]):
    """A mapping from a file, with the origin of itself and of each key."""

    def __init__(self, origin: Origin) -> None:
        super().__init__()
        self.origin = origin
        self.origins: dict[str, Origin] = {}


def locate(value: Any, path: Iterable[str | int], fallback: Origin) -> Origin:
    """The origin of the deepest key along `path` that has one."""
    found = fallback
    for step in path:
        if isinstance(value, LocatedDict):
            found = value.origins.get(str(step), found)
        try:
            value = value[step]
        except (LookupError, TypeError):
            break
    return found


class _Required:
    def __repr__(self) -> str:
        return "required"


REQUIRED: object = _Required()


@dataclass(frozen=True, slots=True)
class Env:
    """An environment variable in config: `!env NAME` or `!env [NAME, default]`. Blank is unset."""

    name: str
    default: object = REQUIRED
    origin: Origin | None = field(default=None, compare=False, repr=False)


def evaluate(value: object, origin: Origin) -> Any:
    """A copy of `value` with each `Env` replaced."""
    if isinstance(value, Env):
        if text := os.environ.get(value.name):
            return text
        if value.default is REQUIRED:
            name = masked(value.name)
            raise (value.origin or origin).error(
                f"The environment variable {name} is not set. Set it, or give a default: !env [{name}, default]"
            )
        return value.default
    if isinstance(value, Mapping):
        return {key: evaluate(item, origin) for key, item in value.items()}
    if isinstance(value, list):
        return [evaluate(item, origin) for item in value]
    return value
