"""The kernel's errors, and the wording that they share."""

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


def suggest(wrong: str, known: Iterable[str]) -> str:
    """A sentence to append to an error: the nearest right name, else all of them."""
    import difflib

    names = sorted(set(known))
    if close := difflib.get_close_matches(wrong, names, n=1):
        return f" Did you mean {close[0]!r}?"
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
