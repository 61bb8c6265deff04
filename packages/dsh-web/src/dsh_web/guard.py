"""Who may ask: every request's Host, Origin and token are checked before anything reads its body."""

import hmac
import ipaddress
import re
import secrets
from collections.abc import Set

from cordis import ConfigError
from starlette.requests import Request
from starlette.responses import RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from .http import failure

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self' blob:; connect-src 'self'; "
    "base-uri 'none'; form-action 'none'; frame-ancestors 'none'"
)
_HEADERS = [
    (b"content-security-policy", _POLICY.encode()),
    (b"x-content-type-options", b"nosniff"),
    (b"referrer-policy", b"no-referrer"),
    (b"cross-origin-resource-policy", b"same-origin"),
    (b"cross-origin-opener-policy", b"same-origin"),
]
_COOKIE_SECONDS = 30 * 24 * 3600
_HOST = re.compile(r"(?:\[(.+)\]|([^:]+))(?::\d+)?")
_IMAGE = re.compile(r"/api/sessions/[^/]+/images/\w+")


class Keys:
    """The token, and the two halves that a browser gets for it.

    A browser sends a cookie to every port of a host, so any local server that the user visits learns it. The page
    therefore also keeps `proof`, which only its own origin can read.
    """

    def __init__(self, token: str | None) -> None:
        self.token = (token or "").strip() or secrets.token_urlsafe(24)
        if not re.fullmatch(r"[\w.~-]{16,512}", self.token, re.ASCII):
            raise ConfigError("The web token (DSH_WEB_TOKEN, or `token`) must be 16 to 512 of A-Z, a-z, 0-9 and ._~-")
        self.launch: str | None = secrets.token_urlsafe(24)
        self.cookie, self.proof = (hmac.digest(self.token.encode(), use, "sha256").hex() for use in (b"c", b"p"))


def _same(given: str | None, secret: str | None) -> bool:
    return bool(given and secret and hmac.compare_digest(given.encode(errors="replace"), secret.encode()))


class Guard:
    def __init__(self, app: ASGIApp, keys: Keys, cookie: str, hosts: Set[str], *, any_address: bool) -> None:
        self._app = app
        self._keys = keys
        self._cookie = cookie
        self._hosts = {"127.0.0.1", "localhost", "::1", *(host.lower() for host in hosts)}
        self._any_address = any_address

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        caching = b"no-cache" if scope["path"].startswith("/static/") else b"no-store"

        async def stamped(message: Message) -> None:
            if message["type"] == "http.response.start":
                message["headers"] = [*message.get("headers", ()), *_HEADERS, (b"cache-control", caching)]
            await send(message)

        await (self._intercept(Request(scope)) or self._app)(scope, receive, stamped)

    def _intercept(self, request: Request) -> Response | None:
        headers, path, keys = request.headers, request.scope["path"], self._keys
        host = headers.get("host", "").lower()
        if not self._is_ours(host):
            return failure(403, "BAD_HOST", "This host name is not allowed. Add it to `allowed_hosts` of the row web.")
        if headers.get("origin", f"http://{host}").lower() not in (f"http://{host}", f"https://{host}"):
            return failure(403, "BAD_ORIGIN", "Pages from another origin may not use this server.")
        if path == "/" and (token := request.query_params.get("token")) is not None:
            return self._sign_in(token.strip(), secure=request.scope["scheme"] == "https")
        scheme, _, bearer = headers.get("authorization", "").partition(" ")
        is_script = scheme.lower() == "bearer" and _same(bearer.strip(), keys.token)
        has_cookie = _same(request.cookies.get(self._cookie), keys.cookie)
        request.state.signed_in = is_script or has_cookie
        # An <img> cannot send the proof, but its address holds a hash that only the API tells.
        is_page = has_cookie and (_same(headers.get("x-dsh-proof"), keys.proof) or _IMAGE.fullmatch(path))
        if is_script or is_page or path == "/" or path.startswith("/static/"):
            return None
        refusal = failure(
            401, "UNAUTHORIZED", "Send `Authorization: Bearer TOKEN`, with the token that dsh web printed."
        )
        refusal.headers["www-authenticate"] = "Bearer"
        return refusal

    def _sign_in(self, token: str, *, secure: bool) -> Response:
        keys = self._keys
        if _same(token, keys.launch):
            keys.launch = None
        elif not _same(token, keys.token):
            return RedirectResponse("/#refused", 303)
        response = RedirectResponse(f"/#proof={keys.proof}", 303)
        response.set_cookie(self._cookie, keys.cookie, _COOKIE_SECONDS, secure=secure, httponly=True, samesite="strict")
        return response

    def _is_ours(self, host: str) -> bool:
        """Any port is, since a tunnel changes it. So is a bare address, which cannot be rebound as a name can."""
        if (match := _HOST.fullmatch(host)) is None:
            return False
        if (name := match[1] or match[2]) in self._hosts:
            return True
        try:
            return self._any_address and bool(ipaddress.ip_address(name))
        except ValueError:
            return False
