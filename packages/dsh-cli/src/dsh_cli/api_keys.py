"""What `dsh keys` and the chat's `/key` share."""

from __future__ import annotations

import re
from typing import TYPE_CHECKING

from .errors import CommandError

if TYPE_CHECKING:
    from dsh_llm import Credentials, Llm


def key_variable(llm: Llm, provider: str) -> str:
    if provider not in llm.providers and re.fullmatch(r"[A-Z][A-Z0-9]*(_[A-Z0-9]+)+", provider):
        return provider
    if provider not in llm.providers and len(provider) > 20:  # Likely the key itself, so it is not repeated.
        raise CommandError("Name a provider, such as deepseek. The key is asked for afterwards.", 2)
    info = llm.describe(provider)
    if (variable := info.key_env or info.optional_key_env) is None:
        raise CommandError(f"{provider!r} reads no key from a variable. Set `api_key_env` in its config first.", 2)
    return variable


def store_key(credentials: Credentials, variable: str, pasted: str) -> str:
    """Returns what to tell the user."""
    from dsh_base import bare_key

    credentials.store(variable, key := bare_key(pasted))
    if (found := credentials.find(variable)) and found.value != key:
        return f"Stored {variable}. The environment's {found.source} is different, and comes first until you unset it."
    return f"Stored {variable}."
