"""The Chat Completions codec. Import it on the first request: building its validators takes time."""

from .decode import ChatDecoder
from .request import ChatDialect, data_url

__all__ = [
    "ChatDecoder",
    "ChatDialect",
    "data_url",
]
