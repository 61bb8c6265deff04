"""DeepSeek's models, and the rules of its API that otherwise give a 400 or are silently ignored."""

from collections.abc import AsyncIterator
from dataclasses import replace
from functools import cache
from typing import TYPE_CHECKING, Literal, Self, get_args

from dsh_llm import ApiKey, Credentials, GenerateOptions, LlmError, ModelInfo, Option, ProviderInfo, StreamChunk
from dsh_wire import Endpoint, HttpAdapter, HttpConfig, base_url, distinct_call_ids, schema_in_words
from pydantic import PositiveInt, model_validator

if TYPE_CHECKING:
    from dsh_wire.chat import ChatDialect

ROUTE = "deepseek"
MAX_STOPS = 16

Effort = Literal["off", "low", "high", "max"]

_FLASH = ModelInfo("deepseek-flash", "DeepSeek Flash", 1_048_576, 393_216, images=True)
_PRO = ModelInfo("deepseek-v4-pro", "DeepSeek V4 Pro", 1_048_576, 393_216)
_KNOWN = {_FLASH.id: _FLASH, _PRO.id: _PRO, "deepseek-v4-flash": _FLASH, "deepseek-v4-flash-vision-exp": _FLASH}


class Config(HttpConfig):
    thinking: Literal["enabled", "disabled"] = "enabled"
    """With "disabled", the only effort is "off"."""
    reasoning_effort: Effort | None = None
    """The effort of a request that names none; "high" while thinking is enabled."""
    max_tokens: PositiveInt | None = None
    """The output cap of a request that names none; else DeepSeek's own."""

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.thinking == "disabled" and self.reasoning_effort not in (None, "off"):
            raise ValueError("with `thinking: disabled`, `reasoning_effort` can only be off")
        return self


@cache
def _dialect() -> "ChatDialect":
    from dsh_wire.chat import ChatDialect

    # Thinking with tools needs the field on every assistant message, even an empty one.
    return ChatDialect(reasoning_field="reasoning_content")


class DeepSeekAdapter(HttpAdapter):
    supports = frozenset(get_args(Option))

    def __init__(self, config: Config, credentials: Credentials) -> None:
        super().__init__(config.idle_timeout)
        self._config = config
        self._key = ApiKey(ROUTE, config, credentials, "DEEPSEEK_API_KEY")
        thinks = config.thinking == "enabled"
        self._efforts: tuple[str, ...] = get_args(Effort) if thinks else ("off",)
        self._default_effort = config.reasoning_effort or ("high" if thinks else "off")

    def describe(self, provider: str) -> ProviderInfo:
        return ProviderInfo(provider, "DeepSeek", _FLASH.id, self._key.env, self._key.present)

    async def list_models(self, provider: str) -> list[ModelInfo]:
        return [await self.resolve_model(provider, model.id) for model in (_FLASH, _PRO)]

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        # An unknown model is sent its images, and the server says if it cannot take them.
        known = _KNOWN.get(model) or ModelInfo(model, images=True)
        return replace(known, id=model, efforts=self._efforts, default_effort=self._default_effort)

    def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        from dsh_wire.chat import ChatDecoder

        endpoint, headers = self._endpoint()
        body = self._body(options)
        return self.http.stream(endpoint, "/chat/completions", body, headers, ChatDecoder())

    async def check(self, provider: str) -> None:
        endpoint, headers = self._endpoint()
        await self.http.json(endpoint, "/models", headers)

    def _endpoint(self) -> tuple[Endpoint, dict[str, str]]:
        key = self._key.get()
        url = base_url(self._config.base_url, "DEEPSEEK_BASE_URL", "https://api.deepseek.com")
        return Endpoint(ROUTE, url, key, self._key.source), {"authorization": f"Bearer {key}"}

    def _body(self, options: GenerateOptions) -> bytes:
        effort = options.reasoning_effort or ("off" if options.purpose == "session-title" else self._default_effort)
        _check(options, thinking=effort != "off")
        extra: dict[str, object] = {
            "thinking": {"type": "disabled" if effort == "off" else "enabled"},
            "reasoning_effort": None if effort == "off" else effort,
            "max_tokens": options.max_tokens or self._config.max_tokens,
        }
        if options.output_schema is not None:
            extra["response_format"] = {"type": "json_object"}
            options = schema_in_words(options)
        return _dialect().encode(replace(options, messages=distinct_call_ids(options.messages)), extra)


def _check(options: GenerateOptions, *, thinking: bool) -> None:
    fix = 'Set `reasoning_effort` to "off" to use it.'
    if len(options.stop) > MAX_STOPS:
        raise LlmError.unsupported("stop", f"DeepSeek takes at most {MAX_STOPS} sequences.")
    if thinking and options.temperature is not None:
        raise LlmError.unsupported("temperature", f"DeepSeek ignores it while thinking. {fix}")
    if thinking and options.tool_choice not in ("auto", "none"):
        raise LlmError.unsupported("tool_choice", f"DeepSeek cannot force a tool while thinking. {fix}")
