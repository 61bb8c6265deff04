"""The smallest adapter: it repeats what you said, and needs no key."""

import re
from collections.abc import AsyncIterator

from cordis import PluginConfig
from dsh_llm import (
    Finish,
    GenerateOptions,
    LlmAdapter,
    LlmContext,
    ModelInfo,
    StreamChunk,
    TextDelta,
    Usage,
    UsageChunk,
)

__all__ = ["Config", "apply", "inject", "name"]

name = "llm-echo"
inject = ["llm"]


class Config(PluginConfig):
    prefix: str = "Echo: "
    """What comes before the repeated message."""


class EchoAdapter(LlmAdapter):
    def __init__(self, prefix: str) -> None:
        self._prefix = prefix

    async def list_models(self, provider: str) -> list[ModelInfo]:
        return [ModelInfo("echo-default", "Echo")]

    async def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        said = next((m.text for m in reversed(options.messages) if m.role == "user" and m.text), "")
        words = re.findall(r"\S+\s*|\s+", self._prefix + said)
        for word in words:
            yield TextDelta(0, word)
        # It has no tokenizer, so a word stands for a token.
        yield UsageChunk(Usage(input_tokens=len(said.split()), output_tokens=len(words)))
        yield Finish()


def apply(ctx: LlmContext, config: Config) -> None:
    ctx.llm.register_adapter(["echo"], EchoAdapter(config.prefix))
