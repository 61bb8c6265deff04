"""The models that a user can pick from now."""

import anyio
from dsh_llm import Llm, LlmError, ModelInfo

_SECONDS = 3


async def offered_models(llm: Llm) -> list[tuple[str, str]]:
    """Each usable "provider/model", with a few words on it. Routes that lack a key or do not answer are left out."""
    usable = [provider for provider in llm.list_providers() if provider.has_key or not provider.key_env]
    listed: dict[str, list[ModelInfo]] = {
        provider.id: [ModelInfo(provider.default_model)] if provider.has_key and provider.default_model else []
        for provider in sorted(usable, key=lambda provider: not provider.has_key)
    }

    async def ask(provider: str) -> None:
        try:
            listed[provider] = await llm.list_models(provider) or listed[provider]
        except LlmError:
            return

    with anyio.move_on_after(_SECONDS):
        async with anyio.create_task_group() as tasks:
            for provider in listed:
                tasks.start_soon(ask, provider)
    return [(f"{provider}/{model.id}", _about(model)) for provider, models in listed.items() for model in models]


def _about(model: ModelInfo) -> str:
    size = f"{model.context_window:,} tokens" if model.context_window else ""
    return ", ".join(filter(None, [model.name if model.name != model.id else "", size, "images" * model.images]))
