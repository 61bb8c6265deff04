"""What a server tells of its models, asked for in a way that never holds a request up for long."""

import asyncio
import logging
import re
import time
from collections.abc import Awaitable, Callable
from typing import Any

from dsh_llm import LlmError

from .compat import Compat

logger = logging.getLogger("dsh.llm")

FIRST_WAIT = 0.3
"""Seconds for which a route's first requests wait for the list. Later ones never do."""
_FETCH_SECONDS = 15
_FRESH_SECONDS = 300
_RETRY_SECONDS = 30

_NOT_CHAT = re.compile(r"embed|rerank|whisper|\btts\b|transcribe|moderation|dall-e|gpt-image|imagen|\b(sora|veo|ocr)\b")
# The window that is being served comes before the one that the model could have.
_WINDOWS = (
    "loaded_context_length",
    "meta.n_ctx",
    "max_model_len",
    "context_length",
    "context_window",
    "max_context_length",
    "max_input_tokens",
)
_OUTPUTS = ("top_provider.max_completion_tokens", "max_completion_tokens", "max_output_tokens")


class Catalog:
    def __init__(self, fetch: Callable[[], Awaitable[Any]]) -> None:
        self.models: dict[str, Compat] = {}
        self._fetch = fetch
        self._task: asyncio.Task[None] | None = None
        self._stale_at = 0.0
        self._wait_until: float | None = None

    async def load(self) -> dict[str, Compat]:
        """Ask now, and raise any failure."""
        self.models = _read(await self._fetch())
        self._stale_at, self._wait_until = time.monotonic() + _FRESH_SECONDS, 0
        return self.models

    async def freshen(self) -> None:
        """Ask in the background if it is time to. A failure costs only the facts."""
        now = time.monotonic()
        if now >= self._stale_at:
            self._stale_at = now + _RETRY_SECONDS
            self._task = asyncio.create_task(self._load_quietly())
        if self._wait_until is None:
            self._wait_until = now + FIRST_WAIT
        if self._task is not None and now < self._wait_until:
            await asyncio.wait([self._task], timeout=self._wait_until - now)

    async def aclose(self) -> None:
        if self._task is not None:
            self._task.cancel()
            await asyncio.wait([self._task])

    async def _load_quietly(self) -> None:
        try:
            async with asyncio.timeout(_FETCH_SECONDS):
                await self.load()
        except (LlmError, TimeoutError) as error:
            logger.debug("No list of models: %r", error)


def _read(document: Any) -> dict[str, Compat]:
    entries = document.get("data") if isinstance(document, dict) else document
    if not isinstance(entries, list):
        raise LlmError("The server's answer to /models is not a list of models.", "MALFORMED_RESPONSE")
    # llama.cpp says what a model can see in a second list.
    others = _at(document, "models")
    able = (
        {str(_at(other, "model")): _at(other, "capabilities") for other in others} if isinstance(others, list) else {}
    )
    return {
        name.removeprefix("models/"): _facts(entry, able.get(name))
        for entry in entries
        if isinstance(name := _at(entry, "id"), str) and name and not _NOT_CHAT.search(name.lower())
    }


def _facts(entry: Any, capabilities: Any) -> Compat:
    parameters = _at(entry, "supported_parameters")
    facts: dict[str, object] = {
        "context_window": _size(entry, _WINDOWS),
        "max_output_tokens": _size(entry, _OUTPUTS),
        "images": _sees(entry, capabilities),
        "efforts": {} if isinstance(parameters, list) and "reasoning" not in parameters else None,
    }
    return Compat.model_validate({name: value for name, value in facts.items() if value is not None})


def _size(entry: Any, paths: tuple[str, ...]) -> int | None:
    return next((size for path in paths if type(size := _at(entry, path)) is int and size > 0), None)


def _sees(entry: Any, capabilities: Any) -> bool | None:
    if isinstance(inputs := _at(entry, "architecture.input_modalities") or capabilities, list):
        return "image" in inputs or "multimodal" in inputs
    kind = {"vlm": True, "llm": False}.get(str(_at(entry, "type")))
    flags = (_at(entry, "capabilities.vision"), _at(entry, "supports_image_in"), kind)
    return next((flag for flag in flags if isinstance(flag, bool)), None)


def _at(value: Any, path: str) -> Any:
    for key in path.split("."):
        value = value.get(key) if isinstance(value, dict) else None
    return value
