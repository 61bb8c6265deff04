"""A real HTTP server on 127.0.0.1 that plays the provider."""

import json
import selectors
import socket
import threading
import time
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import Any, Self, TypeAlias


@dataclass(frozen=True, slots=True)
class Request:
    """A request that a `LoopbackProvider` received."""

    method: str
    path: str
    headers: Mapping[str, str]
    """With names in lower case."""
    body: bytes

    @property
    def json(self) -> Any:
        """The body, parsed."""
        return json.loads(self.body)


@dataclass(frozen=True, slots=True)
class Response:
    """What a `LoopbackProvider` sends, and when."""

    pieces: Iterable[bytes | float] = ()
    """Bytes are one HTTP chunk each. A number is seconds of silence: `math.inf` lasts until the client leaves."""
    status: int = 200
    headers: Mapping[str, str] = field(default_factory=lambda: {"content-type": "text/event-stream"})
    delay: float = 0
    """Silence before the status line."""
    drop: bool = False
    """Close the socket after the pieces, without ending the body."""

    @classmethod
    def of_json(cls, value: object, status: int = 200, headers: Mapping[str, str] | None = None) -> Self:
        """A JSON document."""
        return cls([json.dumps(value).encode()], status, {"content-type": "application/json", **(headers or {})})


Reply: TypeAlias = Response | Callable[[Request], Response]


class LoopbackProvider:
    """Use it with `with`. It runs in threads, so it serves async tests and child processes alike."""

    def __init__(self) -> None:
        self.requests: list[Request] = []
        self.connections = 0
        """How many have been made."""
        self.answering = 0
        """How many responses are neither complete nor abandoned by their client."""
        self._replies: deque[Reply] = deque()
        self._routes: dict[str, Reply] = {}
        self._sockets: set[socket.socket] = set()
        self._lock = threading.Lock()
        self._server = _Server(self)
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    @property
    def open_connections(self) -> int:
        """How many connections are still open."""
        return len(self._sockets)

    def reply(self, *replies: Reply) -> None:
        """Queue answers for the next requests."""
        self._replies.extend(replies)

    def always(self, path: str, reply: Reply) -> None:
        """Answer each request whose path ends in `path`, such as "/models", ahead of the queue."""
        self._routes[path] = reply

    def __enter__(self) -> Self:
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *exc_info: object) -> None:
        self._server.shutdown()
        self._server.server_close()
        for connection in list(self._sockets):
            with suppress(OSError):
                connection.shutdown(socket.SHUT_RDWR)

    def _answer(self, request: Request) -> Response:
        with self._lock:
            self.requests.append(request)
            path = request.path.partition("?")[0]
            reply = next((reply for end, reply in self._routes.items() if path.endswith(end)), None)
            reply = reply or (self._replies.popleft() if self._replies else None)
        if reply is None:
            return Response.of_json({"error": f"The test queued no reply for {request.method} {request.path}."}, 404)
        return reply(request) if callable(reply) else reply


class _Server(ThreadingHTTPServer):
    request_queue_size = 1024

    def __init__(self, provider: LoopbackProvider) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.provider = provider


class _Handler(BaseHTTPRequestHandler):
    server: _Server
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def handle(self) -> None:
        provider = self.server.provider
        with provider._lock:
            provider.connections += 1
            provider._sockets.add(self.connection)
        try:
            with suppress(ConnectionError):
                super().handle()
        finally:
            provider._sockets.discard(self.connection)

    def do_POST(self) -> None:
        provider = self.server.provider
        headers = {name.lower(): value for name, value in self.headers.items()}
        request = Request(self.command, self.path, headers, self.rfile.read(int(headers.get("content-length", 0))))
        with provider._lock:
            provider.answering += 1
        try:
            self._send(provider._answer(request))
        finally:
            with provider._lock:
                provider.answering -= 1

    do_GET = do_CONNECT = do_POST  # noqa: N815

    def _send(self, response: Response) -> None:
        self._stay_silent(response.delay)
        self.send_response_only(response.status)
        for name, value in {**response.headers, "transfer-encoding": "chunked"}.items():
            self.send_header(name, value)
        self.end_headers()
        for piece in response.pieces:
            if not isinstance(piece, bytes):
                self._stay_silent(piece)
            elif piece:
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        if response.drop:
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")

    def _stay_silent(self, seconds: float) -> None:
        deadline = time.monotonic() + seconds
        if seconds > 0:
            with selectors.DefaultSelector() as selector:  # `select` takes no descriptor over 1,023.
                selector.register(self.connection, selectors.EVENT_READ)
                while (left := deadline - time.monotonic()) > 0:
                    if selector.select(min(left, 60)):
                        raise ConnectionResetError("The client left.")
