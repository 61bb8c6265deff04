"""What `dsh keys` and the chat's `/key` share."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .errors import CommandError

if TYPE_CHECKING:
    from dsh_llm import Llm


def key_variable(llm: Llm, provider: str) -> str:
    if provider not in llm.providers and re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", provider):
        return provider
    if provider not in llm.providers and len(provider) > 20:  # Likely the key itself, so it is not repeated.
        raise CommandError("Name a provider, such as deepseek. The key is asked for afterwards.", 2)
    info = llm.describe(provider)
    if (variable := info.key_env or info.optional_key_env) is None:
        raise CommandError(f"{provider!r} reads no key from a variable. Set `api_key_env` in its config first.", 2)
    return variable


def bare_key(pasted: str, variable: str) -> str:
    """The key alone, if it was copied with its quotes or as a line of a script."""
    key = re.sub(rf"^(export\s+)?{re.escape(variable)}\s*=\s*", "", pasted)
    return key[1:-1] if key[:1] in ("'", '"') and key.endswith(key[0]) else key
