"""`ctx.credentials`: the seam through which adapters get keys, afresh for each request."""

import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Self

from cordis import PluginConfig, Service
from pydantic import SecretStr, field_validator, model_validator

from .errors import LlmError

_IN_CONFIG = "`api_key` in its config"


@dataclass(frozen=True, slots=True)
class Secret:
    """A key that `Credentials.find` found. Its `repr` does not show the value."""

    value: str = field(repr=False)
    source: str
    """Where it was found, for messages."""

    def checked(self) -> str:
        """The value, if it can be a key."""
        if not re.fullmatch(r"[!-~]{1,16384}", self.value):
            raise LlmError(
                f"The key in {self.source} has a space, or a character that no key has. Copy it again.",
                "INVALID_CREDENTIAL",
            )
        return self.value


class Credentials(Service, ABC):
    """Secrets go by a variable's name, such as DEEPSEEK_API_KEY. Failures are `INVALID_CREDENTIAL`."""

    key = "credentials"

    @abstractmethod
    def find(self, name: str) -> Secret | None:
        """The secret as it is now, with no white space around it; `None` if unset or blank."""

    def store(self, name: str, value: str | None) -> None:
        """Keep a secret for later runs, or forget it with `None`."""
        raise LlmError(f"{type(self).__name__} cannot store keys.", "UNSUPPORTED")


class KeyConfig(PluginConfig):
    """Base for the Config of an adapter that takes a key."""

    api_key: SecretStr | None = None
    """The key itself, best written as `!env NAME`."""
    api_key_env: str | None = None
    """The name of the variable that holds the key."""

    @field_validator("api_key")
    @classmethod
    def _is_no_reference(cls, key: SecretStr | None) -> SecretStr | None:
        if key is not None and re.fullmatch(r"\$\{\w+\}|\$[A-Z_]+|(!env |process\.env\.).*", key.get_secret_value()):
            raise ValueError("this would be sent as it is. To read a variable, write !env NAME with no quotes")
        return key

    @field_validator("api_key_env")
    @classmethod
    def _is_a_name(cls, name: str | None) -> str | None:
        # A key pasted here would otherwise be shown in "Set ..." messages.
        if name is not None and not re.fullmatch(r"[A-Z_][A-Z0-9_]*|[A-Za-z_][A-Za-z0-9_]{0,23}", name):
            raise ValueError("must be a variable's name, such as MY_KEY; the key itself goes in `api_key`")
        return name

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.api_key is not None and self.api_key_env is not None:
            raise ValueError("give `api_key` or `api_key_env`, not both")
        return self


@dataclass(frozen=True, slots=True)
class ApiKey:
    """Where one route's key comes from. It never falls back from a configured source to another."""

    provider: str
    config: KeyConfig
    credentials: Credentials = field(repr=False)
    default_env: str | None = None

    @property
    def env(self) -> str | None:
        """The variable that is read, if any."""
        return None if self.config.api_key is not None else self.config.api_key_env or self.default_env

    @property
    def source(self) -> str:
        """Where the key is, or should be, for messages."""
        found = self._find()
        return found.source if found else self.env or _IN_CONFIG

    @property
    def present(self) -> bool:
        """Whether there is a key now, valid or not."""
        return self._find() is not None

    def get(self) -> str:
        """The key, or `MISSING_CREDENTIAL` or `INVALID_CREDENTIAL`. Errors hold no part of it."""
        if (found := self._find()) is None:
            advice = f"Set {self.env}, or run `dsh keys set {self.provider}`." if self.env else f"Set {_IN_CONFIG}."
            raise LlmError(f"There is no API key for {self.provider!r}. {advice}", "MISSING_CREDENTIAL")
        return found.checked()

    def _find(self) -> Secret | None:
        if self.config.api_key is None:
            return self.credentials.find(self.env) if self.env else None
        value = self.config.api_key.get_secret_value().strip()
        return Secret(value, _IN_CONFIG) if value else None
