"""Where a request goes, and how its failures are worded without giving a secret away."""

import os
import re
from dataclasses import dataclass, field, replace
from typing import Annotated
from urllib.parse import urlsplit, urlunsplit

from dsh_llm import Failure, LlmError
from pydantic import AfterValidator

_MAX_MESSAGE = 600
_WORD = re.compile(r"[^\s\"'`,;()<>\[\]{}]+")


def check_url(url: str) -> str:
    """A tidy base URL. The error does not quote it, because it may hold a password."""
    url = url.strip()
    try:
        parts = urlsplit(url)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.split() == [url]
    except ValueError:
        valid = False
    if not valid:
        raise ValueError("must be a URL that starts with http:// or https://, such as http://127.0.0.1:8000/v1")
    return url


BaseUrl = Annotated[str, AfterValidator(check_url)]
"""The type of a `base_url` in a Config."""


def base_url(configured: str | None, variable: str, default: str) -> str:
    """The endpoint from config, else from the environment, else the provider's own."""
    try:
        return configured or check_url(os.environ.get(variable, "").strip() or default)
    except ValueError as error:
        raise LlmError(f"{variable} {error}.", "INVALID_ENDPOINT") from None


class BrokenConnectionError(LlmError):
    """A `TRANSPORT` or `TIMEOUT` failure of the connection itself, already worded."""


@dataclass(frozen=True, slots=True)
class Endpoint:
    """A provider's address and key, as they stand for one request."""

    provider: str
    base_url: str = field(repr=False)
    key: str | None = field(default=None, repr=False)
    key_source: str | None = None
    """Where the key came from, such as a variable's name."""
    secrets: tuple[str, ...] = field(default=(), repr=False)
    """Anything else that messages must not show, such as the values of configured headers."""

    def url(self, path: str) -> str:
        parts = urlsplit(self.base_url)
        return urlunsplit(parts._replace(path=parts.path.rstrip("/").removesuffix(path) + path))

    @property
    def address(self) -> str:
        """The base URL without a user, password or query."""
        parts = urlsplit(self.base_url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path.rstrip('/')}"

    def unreachable(self, cause: BaseException, *, permanent: bool, proxy: bool = False) -> BrokenConnectionError:
        """No connection was made. If none ever was, the address is likelier wrong than busy: `permanent`."""
        reason = self._reason(cause)
        advice = "Check the address, and that the server is running."
        if proxy:
            advice = "The proxy failed: check HTTPS_PROXY, HTTP_PROXY and NO_PROXY."
        message = f"Cannot reach {self.provider} at {self.address}: {reason}. {advice}"
        return BrokenConnectionError(message, "TRANSPORT", permanent=permanent)

    def broke(self, cause: BaseException) -> BrokenConnectionError:
        return BrokenConnectionError(f"The connection to {self.provider} broke: {self._reason(cause)}.", "TRANSPORT")

    def timed_out(self, seconds: float) -> BrokenConnectionError:
        return BrokenConnectionError(f"{self.provider} sent nothing for {seconds:g} s (`idle_timeout`).", "TIMEOUT")

    def _reason(self, error: BaseException) -> str:
        while error.__cause__ is not None:
            error = error.__cause__
        if isinstance(error, ConnectionError) and error.errno:
            return os.strerror(error.errno)
        text = re.sub(r"//[^/\s]*@", "//", str(error))  # A proxy's password.
        return self.redact(" ".join(text.split())[:_MAX_MESSAGE]).rstrip(".") or type(error).__name__

    def word(self, failure: Failure) -> Failure:
        """A provider's failure as one line that says who failed and holds no part of the key."""
        if failure.status == 401:
            # Providers quote the ends of a refused key, so their text is left out.
            fix = (
                f"refused the key in {self.key_source}" if self.key else "needs a key: set `api_key_env` in its config"
            )
            return replace(failure, message=f"{self.provider} at {self.address} {fix} (HTTP 401).")
        said = self.redact(failure.message[: _MAX_MESSAGE * 4])
        said = said if len(said) <= _MAX_MESSAGE else said[:_MAX_MESSAGE] + "..."
        if failure.status is None:
            return replace(failure, message=f"{self.provider}: {said}")
        where = f" at {self.address}" if failure.status in range(300, 400) or failure.status in (404, 405) else ""
        return replace(
            failure, message=f"{self.provider}{where} answered HTTP {failure.status}: {said or 'no reason given'}"
        )

    def redact(self, text: str) -> str:
        """Hide each word that is masked like a key, or that shares a run of characters with a secret."""
        parts = urlsplit(self.base_url)
        secrets = [secret for secret in (self.key, parts.password, parts.query, *self.secrets) if secret]
        runs = {secret[i : i + 8] for secret in secrets for i in range(len(secret) - 7)}
        tails = tuple(secret[-4:] for secret in secrets if len(secret) >= 16)

        def hide(word: re.Match[str]) -> str:
            bare = word[0].strip(".:")
            hidden = "***" in bare or bare in secrets or bare.endswith(tails) or any(run in bare for run in runs)
            return "[hidden]" if hidden else word[0]

        return _WORD.sub(hide, text)
