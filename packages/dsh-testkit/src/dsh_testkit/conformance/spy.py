"""Stand between the runtime and an adapter, to see what the runtime would repair or hide."""

from collections.abc import AsyncIterator, Sequence
from dataclasses import dataclass, field

from cordis import Context, Effect
from dsh_llm import Finish, GenerateOptions, Llm, LlmAdapter, ModelInfo, ProviderInfo, StreamChunk


@dataclass(slots=True)
class Trace:
    """One stream as its adapter gave it."""

    chunks: list[StreamChunk] = field(default_factory=list)
    raised: Exception | None = None
    close_raised: Exception | None = None


class Spy(LlmAdapter):
    def __init__(self, adapter: LlmAdapter) -> None:
        self.adapter = adapter
        self.supports = adapter.supports
        self.trace = Trace()
        self.reads_on = False
        """Whether to read past the finish, where the runtime stops."""
        self.close_raised: Exception | None = None

    async def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        trace, source = self.trace, None
        try:
            source = self.adapter.stream(options)
            async for chunk in source:
                trace.chunks.append(chunk)
                if self.reads_on and isinstance(chunk, Finish):
                    async for late in source:
                        trace.chunks.append(late)
                        break
                yield chunk
        except Exception as error:
            trace.raised = error
            raise
        finally:
            try:
                if (aclose := getattr(source, "aclose", None)) is not None:
                    await aclose()
            except Exception as error:
                trace.close_raised = error

    def describe(self, provider: str) -> ProviderInfo:
        return self.adapter.describe(provider)

    async def list_models(self, provider: str) -> Sequence[ModelInfo]:
        return await self.adapter.list_models(provider)

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        return await self.adapter.resolve_model(provider, model)

    async def aclose(self) -> None:
        try:
            await self.adapter.aclose()
        except Exception as error:
            self.close_raised = error


class SpyingLlm(Llm):
    """The real service, with a spy on each adapter that registers."""

    def __init__(self, ctx: Context, config: Llm.Config) -> None:
        super().__init__(ctx, config)
        self.spies: dict[str, Spy] = {}

    def register_adapter(self, providers: Sequence[str], adapter: LlmAdapter) -> Effect:
        if not isinstance(adapter, LlmAdapter):
            return super().register_adapter(providers, adapter)  # It has the words for this mistake.
        spy = next((spy for spy in self.spies.values() if spy.adapter is adapter), None) or Spy(adapter)
        effect = super().register_adapter(providers, spy)
        self.spies.update(dict.fromkeys(providers, spy))
        return effect
