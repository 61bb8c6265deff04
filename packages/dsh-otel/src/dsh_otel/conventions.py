"""dsh's facts under the names of the GenAI semantic conventions."""

import json
from collections.abc import Iterable, Mapping
from typing import Any, TypeAlias

Data: TypeAlias = Mapping[str, Any]

DURATION_BUCKETS = [0.01 * 2**power for power in range(14)]
TOKEN_BUCKETS = [4**power for power in range(14)]
MAX_TEXT_CHARS = 32_000

_PROVIDERS = {"azure": "azure.ai.openai", "gemini": "gcp.gemini", "mistral": "mistral_ai", "xai": "x_ai"}
_SETTINGS = {"temperature": "temperature", "max_tokens": "max_tokens", "stop": "stop_sequences"}
_FINISHES = {"tool-calls": "tool_call", "max-tokens": "length"}


def operation(name: str, provider: str, model: str) -> dict[str, Any]:
    provider = _PROVIDERS.get(provider, provider)
    return {"gen_ai.operation.name": name, "gen_ai.provider.name": provider, "gen_ai.request.model": model}


def settings(header: Data) -> dict[str, Any]:
    return {f"gen_ai.request.{theirs}": header[ours] for ours, theirs in _SETTINGS.items() if ours in header}


def finish_reason(kind: str) -> str:
    return _FINISHES.get(kind, kind)


def tokens(usage: Data) -> dict[str, int]:
    """dsh counts cached input apart; the conventions count it in."""
    cached = usage["cache_read_tokens"] + usage["cache_write_tokens"]
    return {"input": usage["input_tokens"] + cached, "output": usage["output_tokens"]}


def usage_attributes(usage: Data) -> dict[str, int]:
    parts = {
        "cache_read.input": usage["cache_read_tokens"],
        "cache_creation.input": usage["cache_write_tokens"],
        "reasoning.output": usage["reasoning_tokens"],
    }
    counts = tokens(usage) | {name: count for name, count in parts.items() if count}
    return {f"gen_ai.usage.{name}_tokens": count for name, count in counts.items()}


def cut(text: str) -> str:
    """Collectors refuse a whole batch that is too large."""
    return text if len(text) <= MAX_TEXT_CHARS else f"{text[:MAX_TEXT_CHARS]}… ({len(text):,} characters)"


def text_of(blocks: Iterable[Data]) -> str:
    return cut("\n".join(block.get("text", "[image]") for block in blocks))


def messages(logged: Iterable[Data], **more: str) -> str:
    def role(message: Data) -> str:
        return "tool" if any(block["type"] == "tool-result" for block in message["content"]) else str(message["role"])

    return to_json([{"role": role(m), "parts": list(map(_part, m["content"])), **more} for m in logged])


def to_json(value: object) -> str:
    return json.dumps(value, ensure_ascii=False)


def _part(block: Data) -> Data:
    if block["type"] == "tool-call":
        return {"type": "tool_call", "id": block["id"], "name": block["name"], "arguments": cut(block["arguments"])}
    if block["type"] == "tool-result":
        return {"type": "tool_call_response", "id": block["tool_call_id"], "response": text_of(block["content"])}
    return {"type": "reasoning" if block["type"] == "reasoning" else "text", "content": text_of([block])}
