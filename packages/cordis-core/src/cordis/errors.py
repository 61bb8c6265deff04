"""The kernel's errors, and the wording that they share."""

import re
from collections.abc import Iterable


class CordisError(Exception):
    """A misuse of the kernel. Programs read `code`; people read the message."""

    def __init__(self, message: str, *, code: str) -> None:
        super().__init__(message)
        self.code = code


class ConfigError(CordisError):
    """A mistake in something that a user wrote: config, a patch, a profile."""

    def __init__(self, message: str) -> None:
        super().__init__(message, code="INVALID_CONFIG")


class ServiceError(CordisError, AttributeError):
    """`ctx.<key>` named a service that this plugin cannot use."""


HIDDEN = "<hidden>"


def masked(name: str) -> str:
    """A name that a user wrote, for a message, unless it looks like a key that was pasted in its place."""
    return HIDDEN if re.search(r"\bsk-|(?=[A-Za-z]{0,64}\d)[A-Za-z\d]{20}", name) else name


def near(wrong: str, known: Iterable[str], cutoff: float = 0.8) -> str | None:
    """The name that `wrong` is most likely a slip for."""
    import difflib

    return next(iter(difflib.get_close_matches(wrong, known, n=1, cutoff=cutoff)), None)


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest right name, else all of them."""
    names = sorted(set(known))
    if meant := near(wrong, names, 0.6):
        return f" Did you mean {meant!r}?"
    if not names:
        return ""
    return f" Known: {', '.join(names[:30])}{', ...' if len(names) > 30 else ''}."


def explain(error: BaseException) -> str:
    """One line for an exception. Only foreign ones need their type to be understood."""
    if isinstance(error, BaseExceptionGroup):
        return "; ".join(map(explain, error.exceptions))
    text = " ".join(str(error).split())
    if isinstance(error, CordisError):
        return text
    return f"{type(error).__name__}: {text}" if text else type(error).__name__
