"""`ctx.credentials`: the seam through which adapters get keys, afresh for each request."""

import os
import re
from abc import ABC, abstractmethod
from dataclasses import dataclass, field
from typing import Self

from cordis import PluginConfig, Service
from pydantic import SecretStr, field_validator, model_validator

from .errors import LlmError


class Credentials(Service, ABC):
    key = "credentials"

    @abstractmethod
    def get(self, name: str) -> str | None:
        """The secret stored under a variable's name, such as DEEPSEEK_API_KEY."""

    def advice(self, name: str, provider: str) -> str:
        """How a user supplies a missing key."""
        return f"Set {name}."


class EnvironmentCredentials(Credentials):
    def get(self, name: str) -> str | None:
        return os.environ.get(name)


class KeyConfig(PluginConfig):
    """Base for the Config of an adapter that takes a key."""

    api_key: SecretStr | None = None
    """The key itself, best written as `!env NAME`."""
    api_key_env: str | None = None
    """The name of the variable that holds the key."""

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
        """For messages."""
        return self.env or "`api_key` in its config"

    @property
    def present(self) -> bool:
        return bool(self._find())

    def get(self) -> str:
        """The key, or `MISSING_CREDENTIAL` or `INVALID_CREDENTIAL`. Errors hold no part of it."""
        key = self._find()
        if not key:
            advice = self.credentials.advice(self.env, self.provider) if self.env else f"Set {self.source}."
            raise LlmError(f"There is no API key for {self.provider!r}. {advice}", "MISSING_CREDENTIAL")
        if not re.fullmatch(r"[!-~]+", key):
            raise LlmError(
                f"The key in {self.source} has a space, or a character that no key has. Copy it again.",
                "INVALID_CREDENTIAL",
            )
        return key

    def _find(self) -> str:
        if self.config.api_key is not None:
            return self.config.api_key.get_secret_value().strip()
        return ((self.env and self.credentials.get(self.env)) or "").strip()
