"""Which adapter serves each route, and how long an adapter must stay open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass

from cordis import Context, Effect, suggest
from cordis.loader import Loader

from .adapter import LlmAdapter
from .errors import LlmError
from .packages import SHIPPED_ROUTES


@dataclass(frozen=True, slots=True)
class _Claim:
    ctx: Context
    effect: Effect


def _row_of(ctx: Context) -> str:
    """The id of the row that a plugin is, or is mounted under."""
    fiber = ctx.fiber
    while fiber.parent is not None and fiber.parent.parent is not None:
        fiber = fiber.parent
    return fiber.name


def _gives_way(provider: str, holder: Context, claimant: Context) -> bool:
    """Whether a discovered row has taken a route from the row that it belongs to, by loading first."""
    loader, holding = holder.get(Loader), _row_of(holder)
    rightful = SHIPPED_ROUTES.get(provider, f"llm-{provider}")
    if loader is None or holding == rightful or _row_of(claimant) != rightful:
        return False
    return any(row.id == holding and row.found_in is not None for row in loader.rows)


class Routes:
    def __init__(self) -> None:
        self.adapters: dict[str, LlmAdapter] = {}
        self._claims: dict[str, _Claim] = {}
        self._leases: Counter[int] = Counter()

    def check(self, providers: Sequence[str], adapter: object, claimant: Context) -> None:
        if not isinstance(adapter, LlmAdapter):
            raise LlmError(f"An adapter must be an instance of LlmAdapter, not {adapter!r}.", "INVALID_ADAPTER")
        if isinstance(providers, str) or not providers:
            raise LlmError("Give an adapter a list of one or more routes, such as ['acme'].", "INVALID_ADAPTER")
        for provider, count in Counter(providers).items():
            if not isinstance(provider, str) or "/" in provider or provider.split() != [provider]:
                raise LlmError(f"{provider!r} cannot be a route: use no slash or space.", "INVALID_ADAPTER")
            if count > 1:
                raise LlmError(f"The route {provider!r} is listed twice.", "DUPLICATE_ADAPTER")
            if (claim := self._claims.get(provider)) and not _gives_way(provider, claim.ctx, claimant):
                raise LlmError(
                    f"The route {provider!r} is already served by {claim.ctx.fiber.name!r}. "
                    "Disable that row, or choose another name.",
                    "DUPLICATE_ADAPTER",
                )

    def add(self, providers: Sequence[str], adapter: LlmAdapter, owner: Context, effect: Effect) -> None:
        for provider in providers:
            if claim := self._claims.get(provider):
                claim.effect.dispose()
                claim.ctx.fiber.restart()  # It then fails as it would have, had it come second.
            self.adapters[provider], self._claims[provider] = adapter, _Claim(owner, effect)
        self._leases[id(adapter)] += 1

    def remove(self, providers: Sequence[str]) -> None:
        for provider in providers:
            del self.adapters[provider], self._claims[provider]

    def find(self, provider: str) -> LlmAdapter:
        if provider not in self.adapters:
            if provider in SHIPPED_ROUTES:
                advice = f" Install dsh-{SHIPPED_ROUTES[provider]}, or see `dsh plugins` for why it is not running."
            else:
                advice = f"{suggest(provider, self.adapters)} A model is written provider/model."
            raise LlmError(f"No adapter serves the provider {provider!r}.{advice}", "NO_ADAPTER")
        return self.adapters[provider]

    def lease(self, provider: str) -> LlmAdapter:
        """The route's adapter, which stays open until released, even if its plugin unloads."""
        adapter = self.find(provider)
        self._leases[id(adapter)] += 1
        return adapter

    async def release(self, adapter: LlmAdapter) -> None:
        self._leases[id(adapter)] -= 1
        if not self._leases[id(adapter)]:
            del self._leases[id(adapter)]
            await adapter.aclose()
