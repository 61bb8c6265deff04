"""The Responses codec."""

from .decode import ResponsesDecoder
from .request import ResponsesDialect

__all__ = ["ResponsesDecoder", "ResponsesDialect"]
