"""Ollama, through its native API."""

from dsh_llm import LlmContext

from .adapter import ROUTE, OllamaAdapter
from .config import Config

__all__ = ["Config", "apply", "inject", "name"]

name = "llm-ollama"
inject = ["llm", "credentials"]


def apply(ctx: LlmContext, config: Config) -> None:
    ctx.llm.register_adapter([ROUTE], OllamaAdapter(config, ctx.credentials))
