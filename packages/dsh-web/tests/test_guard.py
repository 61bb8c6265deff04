import socket

import pytest
from click.testing import CliRunner
from cordis import ConfigError
from dsh_web.command import web

pytestmark = pytest.mark.anyio


async def test_the_api_needs_the_token(server):
    for given in ("", "Bearer", "Bearer wrong", "Basic abc", "Bearer é".encode()):
        for method, path in (("GET", "/api/sessions"), ("POST", "/api/sessions"), ("GET", "/api/view"), ("GET", "/")):
            assert (await server.http.request(method, path, headers={"authorization": given})).status_code == 401
    assert await server("GET", "/sessions") == []


async def test_a_browser_trades_the_token_for_a_cookie_and_a_proof_and_needs_both(server):
    http = server.http
    del http.headers["authorization"]
    assert "set-cookie" not in (await http.get("/?token=wrong")).headers

    response = await http.get(server.site.url)
    cookie, proof = response.headers["set-cookie"], {"x-dsh-proof": response.headers["location"].split("=")[1]}

    assert "HttpOnly" in cookie
    assert "SameSite=strict" in cookie
    assert server.site.url.split("=")[1] not in cookie
    assert (await http.get("/api/sessions", headers=proof)).status_code == 200
    assert (await http.get("/api/sessions")).status_code == 401
    http.cookies.clear()
    assert (await http.get("/api/sessions", headers=proof)).status_code == 401


async def test_the_address_that_is_given_to_the_browser_works_once(server):
    assert "set-cookie" in (await server.http.get(server.site.launch_url)).headers
    assert "set-cookie" not in (await server.http.get(server.site.launch_url)).headers


async def test_another_host_or_origin_is_refused_even_with_the_token(serve):
    async with serve({"id": "web", "config": {"allowed_hosts": ["Dsh.Test"]}}) as server:

        async def status(**headers):
            return (await server.http.get("/api/sessions", headers=headers)).status_code

        for host in ("other.test", "127.0.0.1.other.test", "localhost@other.test", "192.0.2.1:80", ""):
            assert await status(host=host) == 403
        for origin in ("http://other.test", "http://127.0.0.1:1", "null"):
            assert await status(origin=origin) == 403
        for host in ("localhost:8080", "[::1]:8080", "dsh.test"):
            assert await status(host=host, origin=f"http://{host}") == 200


async def test_every_answer_carries_the_policy(server):
    for path in ("/", "/static/main.js", "/api/sessions", "/api/nothing"):
        policy = (await server.http.get(path)).headers["content-security-policy"]
        assert policy.startswith("default-src 'none'")
        assert "unsafe" not in policy
    assert (await server.http.get("/static/%2e%2e/guard.py")).status_code == 404


async def test_a_body_over_the_limit_is_refused_with_or_without_a_length(server):
    async def pieces():
        for _ in range(65):
            yield b" " * 1024

    for content in (b" " * 70_000, pieces()):
        response = await server.http.post("/api/sessions", content=content)
        assert (response.status_code, response.json()["error"]["code"]) == (413, "TOO_LARGE")


async def test_a_bad_body_is_explained_and_not_repeated(server):
    response = await server.http.put("/api/providers/openai/key", json={"kye": "sk-secret"})
    assert response.status_code == 400
    assert "kye" in response.text
    assert "sk-secret" not in response.text
    for content in (b"{", b"[]", b"\xff", b'{"model": 3}'):
        assert (await server.http.post("/api/sessions", content=content)).status_code == 400
    assert (await server.http.post("/api/sessions", content=b'\xef\xbb\xbf{"model": "echo"}\r\n')).status_code == 201


async def test_a_chosen_token_is_used_unless_it_is_weak(serve, monkeypatch):
    monkeypatch.setenv("DSH_WEB_TOKEN", "a-token-that-is-long-enough\n")
    async with serve() as server:
        assert server.site.url.endswith("?token=a-token-that-is-long-enough")
    with pytest.raises(ConfigError, match="16 to 512"):
        async with serve({"id": "web", "config": {"token": "short"}}):
            pass


def test_a_port_in_use_is_bad_usage(dsh_home, monkeypatch):
    monkeypatch.setattr("logging.root.handlers", [])
    monkeypatch.setattr("signal.signal", lambda *_: None)
    with socket.create_server(("127.0.0.1", 0)) as taken:
        result = CliRunner().invoke(web, ["--no-open", "--port", str(taken.getsockname()[1])])
    assert result.exit_code == 2
    assert "is in use" in result.stderr
