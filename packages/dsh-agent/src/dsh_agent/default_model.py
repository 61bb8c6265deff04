"""`ctx.default_model`: the model of an agent that names none."""

from cordis import Context, PluginConfig, Service
from dsh_llm import Llm

from .errors import AgentError


class DefaultModel(Service):
    key = "default_model"
    inject = (Llm,)

    class Config(PluginConfig):
        model: str | None = None
        """ "provider/model". Unset, it is the default model of the first provider that has a key."""
        prefer: tuple[str, ...] = ("deepseek",)
        """Providers that count as first; the rest follow by name."""

    def __init__(self, ctx: Context, config: Config) -> None:
        super().__init__(ctx)
        self._config = config

    def choose(self) -> str:
        """A provider that needs no key, such as Echo, is never chosen unasked."""
        if self._config.model:
            return self._config.model
        providers = {provider.id: provider for provider in self.ctx[Llm].list_providers()}
        ranked = [providers[name] for name in dict.fromkeys([*self._config.prefer, *providers]) if name in providers]
        for provider in ranked:
            if provider.has_key:
                return provider.id
        variable = next((provider.key_env for provider in ranked if provider.key_env), None)
        first = f"Set {variable} (`dsh models` lists all keys)" if variable else "Install dsh-llm-deepseek"
        raise AgentError(
            f"No model is chosen, and no provider has a key. {first}; name a model (-m echo needs no key); "
            "or set `model` on the row agent-default-model.",
            "NO_MODEL",
        )
