"""A working agent: the `base` bundle, `Harness` to run it from Python, and what its front ends share."""

from .blocking import SyncAgent, SyncHarness
from .harness import Harness
from .keys import bare_key
from .notices import Notice, describe_event
from .offers import offered_models
from .sandboxing import sandbox_of, set_sandbox
from .slash import NEW_SESSION
from .summaries import CallSummary, ResultSummary, summarise_call, summarise_result
from .usage import Spending, describe_cost, describe_usage, spending

__all__ = [
    "NEW_SESSION",
    "CallSummary",
    "Harness",
    "Notice",
    "ResultSummary",
    "Spending",
    "SyncAgent",
    "SyncHarness",
    "bare_key",
    "describe_cost",
    "describe_event",
    "describe_usage",
    "offered_models",
    "sandbox_of",
    "set_sandbox",
    "spending",
    "summarise_call",
    "summarise_result",
]
