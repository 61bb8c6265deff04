"""The Chat Completions codec. Import it on the first request: building its validators takes time."""

from .decode import ChatDecoder, read_usage, refused
from .replay import read_state
from .request import NO_ANSWER, ChatDialect, data_url

__all__ = [
    "NO_ANSWER",
    "ChatDecoder",
    "ChatDialect",
    "data_url",
    "read_state",
    "read_usage",
    "refused",
]
