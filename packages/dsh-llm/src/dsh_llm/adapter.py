"""What an adapter package implements."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import AsyncIterator, Sequence, Set
from dataclasses import dataclass
from typing import Literal, TypeAlias

from .chunks import StreamChunk
from .errors import LlmError
from .options import GenerateOptions

Option: TypeAlias = Literal["system", "tools", "tool_choice", "temperature", "max_tokens", "stop", "output_schema"]
"""The name of an option that an adapter can list in `supports`."""


@dataclass(frozen=True, slots=True)
class ProviderInfo:
    """A route: the part of `provider/model` before the first slash."""

    id: str
    name: str = ""
    default_model: str | None = None
    """What the route's id alone means. Without it, the first listed model."""
    key_env: str | None = None
    """The variable that holds its key, if it needs one."""
    has_key: bool = False
    optional_key_env: str | None = None
    """The variable that would hold a key, if the route works without one."""


@dataclass(frozen=True, slots=True)
class ModelInfo:
    """What is known of a model. `None` means unknown."""

    id: str
    name: str = ""
    context_window: int | None = None
    max_output_tokens: int | None = None
    efforts: tuple[str, ...] = ()
    """Reasoning efforts from least to most, "off" included, as opaque ids."""
    default_effort: str | None = None
    images: bool = False

    def __post_init__(self) -> None:
        object.__setattr__(self, "efforts", tuple(self.efforts))
        if len(set(self.efforts)) < len(self.efforts) or self.default_effort not in (None, *self.efforts):
            raise LlmError(f"{self.id}: efforts must be distinct and include the default.", "INVALID_MODEL_INFO")
        if any(size is not None and size < 1 for size in (self.context_window, self.max_output_tokens)):
            raise LlmError(f"{self.id}: token limits must be positive, or None if unknown.", "INVALID_MODEL_INFO")


class LlmAdapter(ABC):
    """Speaks to one or more providers. Only `stream` is required.

    Signals and cancellation reach every method as native cancellation: release the connection in
    `finally` or `async with`, and hold no cancel scope across a `yield`.
    """

    supports: Set[Option] = frozenset({"system", "tools"})
    """The options that `stream` honours. A request that sets another fails as `UNSUPPORTED`."""

    @abstractmethod
    def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        """Make one attempt, with no retry. See `StreamChunk` for the contract."""

    def describe(self, provider: str) -> ProviderInfo:
        """Facts about a route that need no request."""
        return ProviderInfo(provider)

    async def list_models(self, provider: str) -> Sequence[ModelInfo]:
        """Models to offer. Advisory: an id that is not listed is still passed through."""
        return ()

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        """Facts about one model. It runs before each request, so cache anything slow."""
        return next((info for info in await self.list_models(provider) if info.id == model), ModelInfo(model))

    async def check(self, provider: str) -> None:
        """For `dsh doctor`: prove the endpoint and key at no cost. Override it if `list_models` asks no server."""
        await self.list_models(provider)

    async def aclose(self) -> None:  # noqa: B027 - optional
        """Release connections. Called once its routes are gone and its last stream has ended."""
