"""`ctx.default_model`: the model of an agent that names none."""

from cordis import Context, PluginConfig, Service
from dsh_llm import Llm

from .errors import AgentError


class DefaultModel(Service):
    """`ctx.default_model`: the model of an agent that names none."""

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
        llm, variable = self.ctx[Llm], None
        preferred = [name for name in self._config.prefer if name in llm.providers]
        for provider in map(llm.describe, dict.fromkeys([*preferred, *llm.providers])):
            if provider.has_key:
                return provider.id
            variable = variable or provider.key_env
        first = f"Set {variable} or use `dsh keys set`" if variable else "Install dsh-llm-deepseek"
        raise AgentError(
            f"No model is chosen, and no provider has a key. {first}; name a model (-m echo needs no key); "
            "or set `model` on the row agent-default-model.",
            "NO_MODEL",
        )
