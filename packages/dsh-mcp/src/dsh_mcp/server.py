"""One server's definition, as it stands in an `mcpServers` object."""

import re
from collections.abc import Mapping
from typing import Any, Literal, Self

from cordis import PluginConfig
from pydantic import PositiveFloat, SecretStr, model_validator

# Keys of other clients that change neither what runs nor what it may reach.
_PASSED_OVER = {
    *("description", "name", "icon", "gallery", "version", "source", "timeout"),
    *("autoApprove", "alwaysAllow", "trust", "$comment", "comment", "//"),
}
_OTHER_NAMES = {
    **dict.fromkeys(("serverUrl", "httpUrl"), "url"),
    **dict.fromkeys(("transport", "transportType"), "type"),
    "disabledTools": "excludeTools",
}


class Server(PluginConfig):
    """Texts may hold `${NAME}`, `${NAME:-default}` and `${workspaceFolder}`."""

    command: str | None = None
    """The program of a server that speaks on its standard streams."""
    args: tuple[SecretStr, ...] = ()
    """Its arguments."""
    env: Mapping[str, SecretStr] = {}
    """Its variables. Of dsh's own it gets only a few harmless ones, such as PATH."""
    cwd: str | None = None
    """Where it runs. By default the user's home folder; for a project's server, the project."""
    url: SecretStr | None = None
    """The address of a server that speaks HTTP."""
    headers: Mapping[str, SecretStr] = {}
    """Sent with each request to `url`."""
    type: Literal["stdio", "http", "sse"] | None = None
    """Needed only for `sse`, the older HTTP transport."""
    ask: bool = False
    """Have the user approve each call."""
    exclude_tools: tuple[str, ...] = ()
    """Tools to keep from the model, by the server's own names."""
    timeout_seconds: PositiveFloat = 60
    """The longest that a call may take."""
    disabled: bool = False
    """Keep the definition, but do not start it."""

    @model_validator(mode="before")
    @classmethod
    def _as_other_clients_write_it(cls, raw: object) -> object:
        if not isinstance(raw, Mapping):
            return raw
        read = {_OTHER_NAMES.get(k, k): v for k, v in raw.items() if k not in _PASSED_OVER and v is not None}
        if isinstance(kind := read.get("type"), str):
            read["type"] = re.sub(r"^streamable[-_]?", "", kind.lower())
        if isinstance(read.get("args"), list):
            read["args"] = list(map(_text, read["args"]))
        for key in ("env", "headers"):
            if isinstance(read.get(key), Mapping):
                read[key] = {name: _text(value) for name, value in read[key].items() if value is not None}
        return read

    @model_validator(mode="after")
    def _one_transport(self) -> Self:
        if bool(self.command and self.command.strip()) == bool(self.url):
            raise ValueError("give either `command` or `url`")
        if self.type is not None and (self.type == "stdio") != bool(self.command):
            raise ValueError(f"the type {self.type} needs `{'url' if self.command else 'command'}`")
        for key in ("headers",) if self.command else ("args", "env", "cwd"):
            if getattr(self, key):
                raise ValueError(f"`{key}` does not go with `{'command' if self.command else 'url'}`")
        if self.url and not re.match(r"https?://[^/\s]|\$\{", self.url.get_secret_value().strip(), re.IGNORECASE):
            raise ValueError("`url` must start with http:// or https://")
        return self

    def revealed(self) -> dict[str, Any]:
        """What differs from the defaults, secrets included."""
        return {key: _reveal(value) for key, value in self.model_dump(exclude_defaults=True).items()}


def _text(value: object) -> object:
    return str(value).lower() if isinstance(value, int | float) else value


def _reveal(value: object) -> object:
    if isinstance(value, Mapping):
        return {key: _reveal(item) for key, item in value.items()}
    if isinstance(value, tuple):
        return list(map(_reveal, value))
    return value.get_secret_value() if isinstance(value, SecretStr) else value
