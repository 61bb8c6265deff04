"""What HTTP adapters share. `dsh_wire.client` and `dsh_wire.response` load the HTTP stack; this does not."""

from .adapter import HttpAdapter, HttpConfig
from .body import join_body
from .calls import arguments_text, distinct_call_ids, fit_arguments, fit_call_id, fit_tool_name
from .decoder import Decoder, malformed
from .endpoint import BaseUrl, Endpoint, base_url
from .errors import classify
from .schema import schema_in_words

__all__ = [
    "BaseUrl",
    "Decoder",
    "Endpoint",
    "HttpAdapter",
    "HttpConfig",
    "arguments_text",
    "base_url",
    "classify",
    "distinct_call_ids",
    "fit_arguments",
    "fit_call_id",
    "fit_tool_name",
    "join_body",
    "malformed",
    "schema_in_words",
]
