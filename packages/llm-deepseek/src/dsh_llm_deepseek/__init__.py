"""DeepSeek's API, over direct HTTP and SSE."""

from dsh_llm import LlmContext

from .adapter import ROUTE, Config, DeepSeekAdapter

__all__ = ["Config", "apply", "inject", "name"]

name = "llm-deepseek"
inject = ["llm", "credentials"]


def apply(ctx: LlmContext, config: Config) -> None:
    ctx.llm.register_adapter([ROUTE], DeepSeekAdapter(config, ctx.credentials))
