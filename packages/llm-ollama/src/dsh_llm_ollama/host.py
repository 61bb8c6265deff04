"""Read OLLAMA_HOST, which is rarely a whole URL, and is often the address that the server binds."""

from urllib.parse import urlsplit, urlunsplit

from dsh_llm import LlmError

PORT = 11434

_SCHEME_PORTS = {"http": 80, "https": 443}
_ANY_ADDRESS = {"": "127.0.0.1", "0.0.0.0": "127.0.0.1", "::": "::1"}  # noqa: S104 - read, not bound


def server_url(host: str) -> str:
    """The base URL for a value of OLLAMA_HOST. As in Ollama, the port is 11434 unless there is a scheme."""
    host = host.strip().strip("\"'").strip()
    if host == "ollama.com":
        host = "https://ollama.com"
    elif host.isdigit():
        host = f":{host}"
    elif host.count(":") > 1 and not set(host) & set("[/@"):
        host = f"[{host}]"
    try:
        parts = urlsplit(host if "://" in host else f"http://{host}")
        scheme_port = _SCHEME_PORTS[parts.scheme]
        if parts.port == 0 or len(host.split()) > 1:
            raise ValueError
    except (KeyError, ValueError):
        # It is not quoted, because it may hold a password.
        advice = "OLLAMA_HOST must be a host, host:port or an http(s) URL, such as 127.0.0.1:11434."
        raise LlmError(advice, "INVALID_ENDPOINT") from None
    name = parts.hostname or ""
    name = _ANY_ADDRESS.get(name, name)
    login, at, _ = parts.netloc.rpartition("@")
    port = parts.port or (scheme_port if "://" in host else PORT)
    netloc = f"{login}{at}{f'[{name}]' if ':' in name else name}:{port}"
    # People paste the address of the OpenAI-compatible API, or of this one.
    path = parts.path.rstrip("/").removesuffix("/v1").removesuffix("/api/chat").removesuffix("/api")
    return urlunsplit((parts.scheme, netloc, path, parts.query, ""))
