"""Anthropic's Messages API, and the endpoints that copy it."""

from dsh_llm import LlmContext

from .adapter import AnthropicAdapter
from .config import ROUTE, Config

__all__ = ["Config", "apply", "inject", "name"]

name = "llm-anthropic"
inject = ["llm", "credentials"]


def apply(ctx: LlmContext, config: Config) -> None:
    # An adapter for each route, so that one endpoint's signatures never reach another.
    for provider, route in {ROUTE: config, **config.providers}.items():
        ctx.llm.register_adapter([provider], AnthropicAdapter(provider, route, ctx.credentials))
