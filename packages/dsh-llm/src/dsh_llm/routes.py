"""Which adapter serves each route, and how long an adapter must stay open."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence

from cordis import suggest

from .adapter import LlmAdapter
from .errors import LlmError
from .packages import BY_ROUTE


class Routes:
    def __init__(self) -> None:
        self.adapters: dict[str, LlmAdapter] = {}
        self._owners: dict[str, str] = {}
        self._leases: Counter[int] = Counter()

    def check(self, providers: Sequence[str], adapter: object) -> None:
        if not isinstance(adapter, LlmAdapter):
            raise LlmError(f"An adapter must be an instance of LlmAdapter, not {adapter!r}.", "INVALID_ADAPTER")
        if isinstance(providers, str) or not providers:
            raise LlmError("Give an adapter a list of one or more routes, such as ['acme'].", "INVALID_ADAPTER")
        for provider, count in Counter(providers).items():
            if not isinstance(provider, str) or "/" in provider or provider.split() != [provider]:
                raise LlmError(f"{provider!r} cannot be a route: use no slash or space.", "INVALID_ADAPTER")
            if count > 1:
                raise LlmError(f"The route {provider!r} is listed twice.", "DUPLICATE_ADAPTER")
            if provider in self.adapters:
                raise LlmError(
                    f"The route {provider!r} is already served by {self._owners[provider]!r}. "
                    "Disable that row, or choose another name.",
                    "DUPLICATE_ADAPTER",
                )

    def add(self, providers: Sequence[str], adapter: LlmAdapter, owner: str) -> None:
        for provider in providers:
            self.adapters[provider], self._owners[provider] = adapter, owner
        self._leases[id(adapter)] += 1

    def remove(self, providers: Sequence[str]) -> None:
        for provider in providers:
            del self.adapters[provider], self._owners[provider]

    def find(self, provider: str) -> LlmAdapter:
        if provider not in self.adapters:
            if provider in BY_ROUTE:
                advice = f" Install {BY_ROUTE[provider]}, or see `dsh plugins` for why it is not running."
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
