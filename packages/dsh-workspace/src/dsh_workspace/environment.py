"""The variables that a program may inherit, on any machine: people export the same keys on all of theirs."""

import re
from collections.abc import Iterator, Mapping

from cordis import Context
from cordis.loader import Loader
from dsh_llm import Llm

_SECRET_NAME = re.compile(
    r"KEY|PASSWORD|PASSWD|PASSPHRASE|SECRET|TOKEN|CREDENTIAL|COOKIE|^DSH_|(^|_)(PASS|PAT|AUTH|DSN|HEADERS)$|_PWD$"
    r"|^GIT_CONFIG_(COUNT|VALUE_)",  # Git fails if these are left without their GIT_CONFIG_KEY_n.
    re.IGNORECASE,
)
_URL_WITH_PASSWORD = re.compile(r"://[^/\s:@]*:[^/\s@]+@")


def is_secret(name: str, value: str) -> bool:
    """Whether a variable is kept from every child."""
    return bool(_SECRET_NAME.search(name) or _URL_WITH_PASSWORD.search(value))


def without_secrets(ctx: Context, environment: Mapping[str, str]) -> dict[str, str]:
    """Less the variables that look secret, and those that the config of `ctx` uses as a key."""
    loader = ctx.get(Loader)
    configured = {text for entry in (loader.entries.values() if loader else ()) for text in _secrets(entry.config)}
    if (llm := ctx.get(Llm)) is not None:
        configured |= {name for p in llm.list_providers() for name in (p.key_env, p.optional_key_env) if name}
    return {
        name: value
        for name, value in environment.items()
        if not (is_secret(name, value) or name in configured or (len(value) > 7 and value.strip() in configured))
    }


def _secrets(config: object, *, inside: bool = False) -> Iterator[str]:
    """The text under keys such as `api_key` and `api_key_env`, since the variable behind one can have any name."""
    if isinstance(config, Mapping):
        for key, value in config.items():
            yield from _secrets(value, inside=inside or is_secret(str(key), ""))
    elif isinstance(config, list):
        for value in config:
            yield from _secrets(value, inside=inside)
    elif inside and isinstance(config, str):
        yield config.strip()
