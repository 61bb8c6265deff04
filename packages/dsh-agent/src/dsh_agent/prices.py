"""`ctx.prices`: what tokens cost. What is not known stays `None`, never zero."""

from collections.abc import Iterable
from datetime import UTC, datetime
from weakref import WeakKeyDictionary

from cordis import Context, PluginConfig, Service
from dsh_llm import Usage
from pydantic import Field, NonNegativeFloat

from .session.transcript import Spent

# Routes that bill by genai-prices' list for a provider. Another endpoint may charge anything for the same model.
_LISTS = {name: name for name in ("anthropic", "azure", "deepseek", "groq", "mistral", "openai", "openrouter")} | {
    "gemini": "google",
    "glm": "zai",
    "kimi": "moonshotai",
    "xai": "x-ai",
}


class Price(PluginConfig):
    input: NonNegativeFloat
    """US dollars for a million tokens."""
    output: NonNegativeFloat
    """The same for the answer, reasoning included."""
    cache_read: NonNegativeFloat | None = None
    """Unset, it is the price of input."""
    cache_write: NonNegativeFloat | None = None
    """Unset, it is the price of input."""

    def of(self, usage: Usage) -> float:
        read, write = (self.input if price is None else price for price in (self.cache_read, self.cache_write))
        cached = usage.cache_read_tokens * read + usage.cache_write_tokens * write
        return (usage.input_tokens * self.input + cached + usage.output_tokens * self.output) / 1e6


class Prices(Service):
    """`ctx.prices`: what requests cost, by your own prices or else by a public list."""

    key = "prices"

    class Config(PluginConfig):
        models: dict[str, Price] = Field(default_factory=dict)
        """Your own prices, by "provider/model" or for a whole provider. They go before the public list."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._own = config.models
        self._listed: WeakKeyDictionary[Spent, float | None] = WeakKeyDictionary()
        """Limits and front ends add the same requests up after every step."""

    def cost(self, requests: Iterable[Spent]) -> float | None:
        """US dollars for all of these, such as `transcript.spent`; `None` if any is unknown."""
        total = 0.0
        for request in requests:
            if (cost := self._cost(request)) is None:
                return None
            total += cost
        return total

    def at_least(self, requests: Iterable[Spent]) -> float:
        """US dollars for those of these whose cost is known, as when an answer was cut off before its counts came."""
        return sum((self._cost(request) or 0 for request in requests), 0.0)

    def _cost(self, request: Spent) -> float | None:
        own = self._own.get(f"{request.provider}/{request.model}") or self._own.get(request.provider)
        if request.usage is None or (own is None and request.provider not in _LISTS):
            return None
        if own:
            return own.of(request.usage)
        if request not in self._listed:
            self._listed[request] = _listed(request.provider, request.model, request.time, request.usage)
        return self._listed[request]


def _listed(provider: str, model: str, time: int, usage: Usage) -> float | None:
    import genai_prices  # It takes longer to load than all of dsh.

    counts = genai_prices.Usage(
        input_tokens=usage.total_tokens - usage.output_tokens,
        output_tokens=usage.output_tokens,
        cache_read_tokens=usage.cache_read_tokens,
        cache_write_tokens=usage.cache_write_tokens,
    )
    when = datetime.fromtimestamp(time / 1000, UTC)
    try:
        price = genai_prices.calc_price(counts, model, provider_id=_LISTS[provider], genai_request_timestamp=when)
    except (LookupError, ValueError):
        return None
    return float(price.total_price)
