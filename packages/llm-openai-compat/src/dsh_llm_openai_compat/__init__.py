"""OpenAI, and every endpoint that speaks Chat Completions or Responses, through the `openai` SDK."""

from dsh_llm import LlmContext

from .adapter import OpenAICompatAdapter
from .config import Config

__all__ = ["Config", "apply", "inject", "name"]

name = "llm-openai-compat"
inject = ["llm", "credentials"]


def apply(ctx: LlmContext, config: Config) -> None:
    # An adapter each, so that routes share no connection, cookie or replay state.
    for route, settings in config.routes().items():
        ctx.llm.register_adapter([route], OpenAICompatAdapter(route, settings, ctx.credentials))
