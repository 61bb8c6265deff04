"""The one retry policy, for `llm.generate` and for agents. Adapters never retry."""

import random

from cordis import PluginConfig
from pydantic import NonNegativeFloat, NonNegativeInt

from .errors import Failure

TRANSIENT = frozenset({"EMPTY_RESPONSE", "RATE_LIMIT", "SERVER", "STREAM_CLOSED", "TIMEOUT", "TRANSPORT"})
"""The codes of the failures that are retried."""


class RetryPolicy(PluginConfig):
    """Which failures are tried again, and after how long."""

    max_retries: NonNegativeInt = 5
    """Further tries after the first."""
    initial_delay: NonNegativeFloat = 0.5
    """Seconds before the first retry; it doubles each time."""
    max_delay: NonNegativeFloat = 10
    """The most that doubling reaches, in seconds."""
    max_retry_after: NonNegativeFloat = 300
    """The longest `Retry-After` to wait for, in seconds."""

    def delay(self, failure: Failure, retries: int) -> float | None:
        """Seconds to wait after `retries` earlier retries, or `None` to give up."""
        if failure.permanent or failure.code not in TRANSIENT or retries >= self.max_retries:
            return None
        if failure.retry_after_ms is not None:
            asked = failure.retry_after_ms / 1000
            return asked if asked <= self.max_retry_after else None
        backoff = min(self.initial_delay * 2.0 ** min(retries, 64), self.max_delay)
        return min(backoff * random.uniform(0.9, 1.1), self.max_delay)  # noqa: S311
