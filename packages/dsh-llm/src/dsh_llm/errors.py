"""Why a model request failed."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Failure:
    """A failure as plain data. Programs read `code`; people read `message`."""

    code: str
    message: str
    status: int | None = None
    retry_after_ms: int | None = None
    request_id: str | None = None
    permanent: bool = False
    """Set where the code suggests a retry, but the adapter knows that it would not help."""

    def __str__(self) -> str:
        return f"{self.message} [{self.code}]"


class LlmError(Exception):
    """A failed model request, with a stable `code`."""

    def __init__(
        self,
        message: str,
        code: str,
        *,
        status: int | None = None,
        retry_after_ms: int | None = None,
        request_id: str | None = None,
        permanent: bool = False,
    ) -> None:
        super().__init__(message, code)  # Both, so that it survives pickling.
        self.code = code
        self.status = status
        self.failure = Failure(code, message, status, retry_after_ms, request_id, permanent)

    def __str__(self) -> str:
        return self.failure.message

    @classmethod
    def of(cls, failure: Failure) -> "LlmError":
        """The error to raise for `failure`."""
        error = cls(failure.message, failure.code, status=failure.status)
        error.failure = failure
        return error

    @classmethod
    def unsupported(cls, field: str, reason: str) -> "LlmError":
        """For an option that cannot be honoured, and so must not be dropped."""
        return cls(f"`{field}` is not supported here: {reason}", "UNSUPPORTED")
