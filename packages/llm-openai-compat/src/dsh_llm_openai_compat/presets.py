"""The known endpoints. Everything that tells one from another is in this table."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Literal

from .compat import Compat, Fields


@dataclass(frozen=True, slots=True)
class Preset:
    name: str = ""
    base_url: str = ""
    url_env: str | None = None
    key_env: str | None = None
    default_model: str | None = None
    host: Literal["provider", "tenant", "self"] = "self"
    """Whose address it is: the provider's own, one for each customer, or the user's, which may need no key."""
    path: str = ""
    """Added to an address that has no path."""
    header_env: Mapping[str, str] = field(default_factory=dict)
    """Headers that travel with the key in `key_env`, and their variables."""
    listing: Literal["sizes", "names", "none"] = "sizes"
    """What its list of models tells."""
    listing_path: str | None = None
    """Where a fuller list is, in place of /v1/models."""
    key_path: str | None = None
    """What to ask to prove a key, where the list of models needs none."""
    compat: Compat = field(default_factory=Compat)
    models: Mapping[str, Compat] = field(default_factory=dict)
    """Layers by a pattern of model ids. Every one that fits applies, in order."""


def _levels(names: str) -> dict[str, Fields | None]:
    return dict.fromkeys(names.split())


def _reasoner(levels: str, context_window: int | None = None, *, tools_need_effort_off: bool = False) -> Compat:
    return Compat(
        efforts=_levels(levels),
        context_window=context_window,
        temperature="effort-off",
        max_stops=0,
        tools_need_effort_off=tools_need_effort_off,
    )


_OPENAI = Compat(
    api="responses",
    max_tokens_field="max_completion_tokens",
    max_stops=4,
    plain_tool_names=True,
    object_arguments=False,
)
# OpenAI's sizes are those of the input, which is what a prompt must fit.
_OPENAI_MODELS = {
    "gpt-4*": Compat(encrypted_reasoning=False),
    "gpt-4o*": Compat(context_window=128_000),
    "gpt-4.1*": Compat(context_window=1_047_576),
    "o[134]*": _reasoner("low medium high", 200_000),
    "gpt-5*": _reasoner("minimal low medium high", 272_000),
    "gpt-5.1*": _reasoner("off low medium high", 272_000),
    "gpt-5.[23]*": _reasoner("off low medium high xhigh", 272_000),
    "gpt-5.[4-9]*": _reasoner("off low medium high xhigh", 922_000, tools_need_effort_off=True),
    "gpt-5.4-[mn]*": Compat(context_window=272_000),
    "gpt-6*": _reasoner("off low medium high xhigh max", 922_000, tools_need_effort_off=True),
    **dict.fromkeys(["gpt-6*-astra*", "gpt-6.*-sol*"], Compat(efforts=_levels("low medium high xhigh max"))),
}
_MISTRAL = Compat(
    api="chat",
    max_tokens_field="max_tokens",
    stream_usage=False,
    reasoning_field="none",
    short_call_ids=True,
    plain_tool_names=True,
    object_arguments=True,
    user_follows="not-tool",
)
_GPT_OSS = {"*gpt-oss*": Compat(efforts=_levels("low medium high"), images=False)}
_THINKING: dict[str, Fields | None] = {
    "off": {"thinking": {"type": "disabled"}},
    "on": {"thinking": {"type": "enabled"}},
}
_TEMPLATE: dict[str, Fields | None] = {
    "off": {"chat_template_kwargs": {"enable_thinking": False}},
    "on": {"chat_template_kwargs": {"enable_thinking": True}},
}

PRESETS = {
    "openai": Preset(
        "OpenAI",
        "https://api.openai.com/v1",
        "OPENAI_BASE_URL",
        "OPENAI_API_KEY",
        "gpt-6.2-sol",
        host="provider",
        header_env={"openai-organization": "OPENAI_ORG_ID", "openai-project": "OPENAI_PROJECT_ID"},
        listing="names",
        compat=_OPENAI,
        models=_OPENAI_MODELS,
    ),
    "azure": Preset(
        "Azure OpenAI",
        url_env="AZURE_OPENAI_ENDPOINT",
        key_env="AZURE_OPENAI_API_KEY",
        host="tenant",
        path="/openai/v1",
        listing="none",  # It lists what could be deployed, not what is.
        compat=_OPENAI,
        models={**_OPENAI_MODELS, "*stral*": _MISTRAL},
    ),
    "openrouter": Preset(
        "OpenRouter",
        "https://openrouter.ai/api/v1",
        "OPENROUTER_BASE_URL",
        "OPENROUTER_API_KEY",
        "openrouter/auto",
        host="provider",
        key_path="/key",
        compat=Compat(
            reasoning_field="none",  # `reasoning_details` holds it.
            efforts={
                level: {"reasoning": {"effort": "none" if level == "off" else level}}
                for level in _levels("off minimal low medium high xhigh")
            },
        ),
    ),
    "groq": Preset(
        "Groq",
        "https://api.groq.com/openai/v1",
        "GROQ_BASE_URL",
        "GROQ_API_KEY",
        "openai/gpt-oss-120b",
        host="provider",
        path="/openai/v1",
        compat=Compat(max_tokens_field="max_completion_tokens", max_stops=4),
        models={**_GPT_OSS, "llama-3*": Compat(images=False)},
    ),
    "mistral": Preset(
        "Mistral",
        "https://api.mistral.ai/v1",
        "MISTRAL_BASE_URL",
        "MISTRAL_API_KEY",
        "mistral-medium-latest",
        host="provider",
        compat=_MISTRAL,
        models={
            **dict.fromkeys(
                ["mistral-small-latest", "mistral-medium-latest", "mistral-medium-3?5"],
                Compat(efforts=_levels("off high")),
            ),
            **dict.fromkeys(["mistral-large-latest", "mistral-large-4*"], Compat(efforts=_levels("low medium high"))),
        },
    ),
    "gemini": Preset(
        "Gemini",
        "https://generativelanguage.googleapis.com/v1beta/openai",
        "GEMINI_BASE_URL",
        "GEMINI_API_KEY",
        "gemini-flash-latest",
        host="provider",
        path="/v1beta/openai",
        listing="names",
        compat=Compat(signed_calls=True, reasoning_field="none"),
        models={
            "gemini-*": Compat(context_window=1_048_576, efforts=_levels("low medium high")),
            "gemini-2.5-flash*": Compat(efforts=_levels("off low medium high")),
        },
    ),
    "xai": Preset(
        "xAI",
        "https://api.x.ai/v1",
        "XAI_BASE_URL",
        "XAI_API_KEY",
        "grok-4.7",
        host="provider",
        compat=Compat(api="responses"),
        models={
            "grok-4.3*": Compat(context_window=1_000_000, efforts=_levels("off low medium high")),
            "grok-4.[5-7]*": Compat(context_window=500_000, efforts=_levels("low medium high")),
        },
    ),
    "qwen": Preset(
        "Qwen",
        "https://dashscope-intl.aliyuncs.com/compatible-mode/v1",
        "DASHSCOPE_BASE_URL",
        "DASHSCOPE_API_KEY",
        "qwen-plus",
        host="provider",
        listing="names",
        compat=Compat(
            output_schema="json-object", efforts={"off": {"enable_thinking": False}, "on": {"enable_thinking": True}}
        ),
        models={
            **dict.fromkeys(["qwen-plus*", "qwen-flash*"], Compat(context_window=997_952, images=False)),
            **dict.fromkeys(["qwen3.[5-8]-plus*", "qwen3.[5-8]-flash*"], Compat(context_window=991_808)),
            **dict.fromkeys(["qwen3.[78]-max*", "qwen4-max*"], Compat(context_window=991_808)),
            **dict.fromkeys(["qwen3.7-max*", "qwen*-coder*"], Compat(images=False)),
        },
    ),
    "kimi": Preset(
        "Kimi",
        "https://api.moonshot.ai/v1",
        "MOONSHOT_BASE_URL",
        "MOONSHOT_API_KEY",
        "kimi-k3",
        host="provider",
        compat=Compat(reasoning_field="reasoning_content", blank_reasoning=" ", tool_choices=("none",)),
        models={
            "kimi-k*": Compat(temperature="fixed"),
            "kimi-k2.[56]*": Compat(efforts=_THINKING),
            "kimi-k3*": Compat(efforts=_levels("low high max"), tool_choices=("none", "required")),
        },
    ),
    "glm": Preset(
        "GLM",
        "https://api.z.ai/api/paas/v4",
        "ZAI_BASE_URL",
        "ZAI_API_KEY",
        "glm-5.4",
        host="provider",
        listing="names",
        compat=Compat(
            reasoning_field="reasoning_content",
            extra_body={"thinking": {"type": "enabled", "clear_thinking": False}},
            efforts=_THINKING,
            tool_choices=(),
            output_schema="json-object",
            images=False,
        ),
        models={
            **dict.fromkeys(["glm-4.[67]*", "glm-5*"], Compat(context_window=200_000)),
            "glm-5.[2-4]*": Compat(context_window=1_000_000),
            "glm-5.[34]*": Compat(efforts=_levels("low high max")),
            **dict.fromkeys(["glm-*[0-9]v*", "glm-5.3-flash*", "glm-5.4*"], Compat(images=True)),
        },
    ),
    "vllm": Preset(
        "vLLM",
        "http://127.0.0.1:8000/v1",
        "VLLM_BASE_URL",
        "VLLM_API_KEY",
        path="/v1",
        compat=Compat(reasoning_field="reasoning", efforts=_TEMPLATE),
        models=_GPT_OSS,
    ),
    "llamacpp": Preset(
        "llama.cpp",
        "http://127.0.0.1:8080/v1",
        "LLAMACPP_BASE_URL",
        "LLAMA_API_KEY",
        path="/v1",
        compat=Compat(efforts=_TEMPLATE, tool_choices=("none", "required"), output_schema="grammar", reports_cut=False),
    ),
    "lmstudio": Preset(
        "LM Studio",
        "http://127.0.0.1:1234/v1",
        "LMSTUDIO_BASE_URL",
        "LM_API_TOKEN",
        path="/v1",
        listing_path="/api/v0/models",
        compat=Compat(tool_choices=("none", "required"), empty_is_overflow=True),
    ),
}
