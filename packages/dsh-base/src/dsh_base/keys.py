"""An API key as a person pastes it."""

import re

# Not the start of a key in base64, whose only "=" are at its end.
_ASSIGNMENT = re.compile(r"^(export\s+)?[A-Z][A-Z0-9]*(_[A-Z0-9]+)+\s*=\s*(?=[^=\s])")


def bare_key(pasted: str) -> str:
    """The key alone, even if it was copied with its quotes, or as a line of a script or a `.env`."""
    key = _ASSIGNMENT.sub("", pasted.strip().removeprefix("\ufeff").lstrip())
    return key[1:-1] if key[:1] in ("'", '"') and key.endswith(key[0]) else key
