"""The pytest plugin. Its fixtures act only on tests that ask for them."""

import os
import re
import socket
from collections.abc import Iterator
from pathlib import Path

import pytest

from .loopback import LoopbackProvider

_SETTINGS = re.compile(r"DSH_.*|OTEL_.*|.*_(API_KEY|API_TOKEN|BASE_URL|PROXY)|AZURE_OPENAI_ENDPOINT", re.IGNORECASE)
_LOCAL_SERVERS = ("OLLAMA_HOST", "VLLM_BASE_URL", "LLAMACPP_BASE_URL", "LMSTUDIO_BASE_URL")


@pytest.fixture
def dsh_home(monkeypatch: pytest.MonkeyPatch, tmp_path_factory: pytest.TempPathFactory) -> Iterator[Path]:
    """An empty home, with the developer's keys, endpoints, proxies and local model servers out of reach."""
    for name in filter(_SETTINGS.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("dsh-home")
    monkeypatch.setenv("DSH_HOME", str(home))
    monkeypatch.setenv("PYTHON_DOTENV_DISABLED", "1")  # The project's own .env may hold real keys.
    with socket.socket() as closed:  # Bound, so nobody else has the port, but it never listens.
        closed.bind(("127.0.0.1", 0))
        for name in _LOCAL_SERVERS:
            monkeypatch.setenv(name, f"http://127.0.0.1:{closed.getsockname()[1]}")
        yield home


@pytest.fixture
def loopback(dsh_home: Path) -> Iterator[LoopbackProvider]:
    """A running `LoopbackProvider`."""
    with LoopbackProvider() as provider:
        yield provider
