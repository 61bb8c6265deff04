"""What HTTP adapters share. `dsh_wire.client` and `dsh_wire.response` load the HTTP stack; this does not."""

from .adapter import HttpAdapter, HttpConfig
from .decoder import Decoder, malformed
from .endpoint import BaseUrl, Endpoint, base_url
from .errors import classify
from .ids import fit_call_id

__all__ = [
    "BaseUrl",
    "Decoder",
    "Endpoint",
    "HttpAdapter",
    "HttpConfig",
    "base_url",
    "classify",
    "fit_call_id",
    "malformed",
]
