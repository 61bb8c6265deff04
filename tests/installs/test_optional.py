"""Every wheel at once, outside the checkout: the optional packages are found, and have their files."""

import json
import subprocess
import sys
import tomllib
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urljoin
from urllib.request import Request, urlopen

import pytest
from dsh_testkit import Response

ROOT = Path(__file__).parents[2]
PROJECTS = [tomllib.loads(path.read_text())["project"] for path in sorted(ROOT.glob("packages/*/pyproject.toml"))]

LOAD = """
import sys
from importlib.metadata import distribution

for name in sys.argv[1:]:
    for entry in distribution(name).entry_points:
        entry.load()
        assert sys.modules[entry.module].__file__.startswith(sys.prefix), entry
        print(entry.value)
"""

CLOCK = """
import json, sys

RESULTS = {
    "initialize": {
        "protocolVersion": "2025-06-18", "capabilities": {"tools": {}}, "serverInfo": {"name": "clock", "version": "1"}
    },
    "tools/list": {"tools": [{"name": "now", "inputSchema": {"type": "object"}}]},
}
for request in map(json.loads, sys.stdin):
    if "id" in request:
        result = RESULTS.get(request["method"])
        answer = {"result": result} if result else {"error": {"code": -32601, "message": "No such method"}}
        print(json.dumps({"jsonrpc": "2.0", "id": request["id"], **answer}), flush=True)
"""

pytestmark = pytest.mark.usefixtures("dsh_home")


@pytest.fixture(scope="module")
def env(make_environment):
    return make_environment(*(project["name"] for project in PROJECTS))


@contextmanager
def running(env, *arguments):
    command = [env.python.with_name("dsh"), *arguments]
    with subprocess.Popen(command, cwd=env.folder, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        try:
            yield process
        finally:
            process.kill()


def test_every_entry_point_loads(env):
    loaded = env.run("python", "-c", LOAD, *(project["name"] for project in PROJECTS)).stdout.split()
    groups = [group for one in PROJECTS for group in [one.get("scripts", {}), *one.get("entry-points", {}).values()]]
    assert sorted(loaded) == sorted(target for group in groups for target in group.values())


def test_the_web_ui_serves_its_page(env, monkeypatch):
    monkeypatch.setenv("DSH_WEB_TOKEN", token := "a-token-for-this-test-only")
    static = ROOT / "packages/dsh-web/src/dsh_web/static"
    with running(env, "web", "--port", "0", "--no-open") as server:
        address = server.stdout.readline().strip()
        for path, name in [("/", "index.html"), ("/static/main.js", "main.js")]:
            request = Request(urljoin(address, path), headers={"Authorization": f"Bearer {token}"})
            with urlopen(request, timeout=60) as response:
                assert response.read() == (static / name).read_bytes()


def test_an_editor_is_answered(env):
    with running(env, "acp") as agent:
        request = {"jsonrpc": "2.0", "id": 1, "method": "initialize", "params": {"protocolVersion": 1}}
        print(json.dumps(request), file=agent.stdin, flush=True)
        assert json.loads(agent.stdout.readline())["result"]["protocolVersion"] == 1


def test_an_mcp_server_is_reached(env, tmp_path):
    (tmp_path / "clock.py").write_text(CLOCK)
    env.run("dsh", "mcp", "add", "clock", "--", sys.executable, tmp_path / "clock.py")
    assert env.run("dsh", "mcp", "check").stdout == "clock: 1 tool: now\n"


def test_a_turn_is_traced(env, loopback):
    for signal in ("traces", "metrics"):
        loopback.always(f"/v1/{signal}", Response())
    env.run("dsh", "run", "-m", "echo", "Hello", env={"OTEL_EXPORTER_OTLP_ENDPOINT": loopback.url})
    assert any(b"invoke_agent dsh" in request.body for request in loopback.requests)
