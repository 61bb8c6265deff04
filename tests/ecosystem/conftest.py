"""Public MCP servers, which are installed afresh for each run. That needs uv and npm."""

import os
import runpy
import subprocess
import sys
from pathlib import Path

import pytest

open_page = runpy.run_path(str(Path(__file__).parents[1] / "e2e" / "conftest.py"))["open_page"]


def run(*command):
    done = subprocess.run(list(map(str, command)), capture_output=True, text=True, timeout=600)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="session")
def time_server(tmp_path_factory):
    """In an environment of its own, as a user would have it."""
    folder = tmp_path_factory.mktemp("time")
    run("uv", "venv", "--python", sys.executable, folder)
    run("uv", "pip", "install", "--python", folder, "mcp-server-time==2026.10.19")
    return folder / "bin" / "mcp-server-time"


@pytest.fixture(scope="session")
def filesystem_server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("filesystem")
    run("npm", "install", "--no-audit", "--prefix", folder, "@modelcontextprotocol/server-filesystem@2026.8.31")
    return folder / "node_modules" / ".bin" / "mcp-server-filesystem"


@pytest.fixture
def deepseek(loopback, monkeypatch):
    """The loopback provider, as DeepSeek."""
    monkeypatch.setenv("DEEPSEEK_BASE_URL", loopback.url)
    monkeypatch.setenv("DEEPSEEK_API_KEY", "test-key")
    return loopback


@pytest.fixture
def dsh(dsh_home, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    return lambda *args: run("dsh", *args)
