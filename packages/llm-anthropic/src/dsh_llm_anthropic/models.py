"""How the models differ. A field that a model does not take gives a 400, so each difference is a flag here."""

import re
from dataclasses import dataclass, replace
from typing import Literal

DEFAULT_MODEL = "claude-sonnet-5-6"

BUDGETS = {"low": 2_048, "medium": 8_192, "high": 24_576}
"""Thinking tokens for each effort, on models that take a budget."""

_LEVELS = ("low", "medium", "high", "xhigh", "max")


@dataclass(frozen=True, slots=True)
class Traits:
    """The defaults are those of another maker's model behind a compatible endpoint."""

    claude: bool = False
    """Claude checks signatures, and reads those of other Claude models."""
    context_window: int | None = None
    max_output_tokens: int | None = None
    images: bool = True
    thinking: Literal["budget", "adaptive"] = "budget"
    efforts: tuple[str, ...] = ("off", *BUDGETS)
    default_effort: str | None = None
    """What the API does when it is told nothing."""
    off: Literal["disabled", "between_tools"] = "disabled"
    """The `thinking.type` for the effort "off"."""
    binds_thinking: bool = False
    """Whether a signature also covers everything before its block."""
    temperature: bool = True
    forced_tools: bool = True
    prefill: bool = True
    output_format: bool = False
    """Whether it enforces `output_config.format`. Compatible endpoints tend to ignore it."""


_V4 = Traits(claude=True, context_window=200_000, max_output_tokens=64_000, default_effort="off")
_V4_5 = replace(_V4, output_format=True)
_V4_6 = replace(
    _V4_5,
    context_window=1_000_000,
    max_output_tokens=128_000,
    thinking="adaptive",
    efforts=("off", "low", "medium", "high", "max"),
    prefill=False,
)
_V4_7 = replace(_V4_6, efforts=("off", *_LEVELS), temperature=False)
_V5 = replace(_V4_7, default_effort="high")
_ALWAYS_THINKS = replace(_V5, efforts=_LEVELS)
_BOUND = replace(_ALWAYS_THINKS, binds_thinking=True, forced_tools=False)

LISTED = {
    "claude-sonnet-5-6": replace(_BOUND, default_effort=None),
    "claude-opus-5-6": replace(_BOUND, default_effort=None),
    "claude-haiku-5-5": replace(_V5, default_effort="medium", binds_thinking=True),
    "claude-fable-5-2": _BOUND,
}
_KNOWN = {
    **LISTED,
    "claude-sonnet-5-5": replace(_BOUND, efforts=_V5.efforts, off="between_tools"),
    "claude-opus-5-5": replace(_BOUND, default_effort="medium"),
    **dict.fromkeys(["claude-mythos-5-2", "claude-fable-5-1"], _BOUND),
    "claude-mythos-5-1": replace(_BOUND, binds_thinking=False),
    **dict.fromkeys(["claude-fable-5", "claude-mythos-5"], _ALWAYS_THINKS),
    **dict.fromkeys(["claude-opus-5", "claude-sonnet-5"], _V5),
    **dict.fromkeys(["claude-opus-4-8", "claude-opus-4-7"], _V4_7),
    **dict.fromkeys(["claude-opus-4-6", "claude-sonnet-4-6"], _V4_6),
    **dict.fromkeys(["claude-opus-4-5", "claude-sonnet-4-5", "claude-haiku-4-5"], _V4_5),
    **dict.fromkeys(["claude-opus-4-1", "claude-opus-4"], replace(_V4, max_output_tokens=32_000)),
    "claude-sonnet-4": _V4,
}
# A Claude that is newer than the table. The API itself says which options it refuses.
_NEWER = replace(_V5, context_window=None, default_effort=None, binds_thinking=True, temperature=True, prefill=True)
_OTHER = Traits()

# Gateways add a prefix or a date, and some write a version with a dot.
_CLAUDE = re.compile(r"\b(claude-[a-z]+-\d+(?:[-.][1-9]\d?\b)?)")


def traits_of(model: str) -> Traits:
    named = _CLAUDE.search(model)
    return _KNOWN.get(named[1].replace(".", "-"), _NEWER) if named else _OTHER
