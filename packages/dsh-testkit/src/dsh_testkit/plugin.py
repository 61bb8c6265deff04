"""The pytest plugin. Its fixtures act only on tests that ask for them."""

import os
import re
from collections.abc import Iterator
from pathlib import Path

import pytest

from .loopback import LoopbackProvider

_SETTINGS = re.compile(r"DSH_.*|.*_(API_KEY|BASE_URL|PROXY)|OLLAMA_HOST", re.IGNORECASE)


@pytest.fixture
def dsh_home(monkeypatch: pytest.MonkeyPatch, tmp_path_factory: pytest.TempPathFactory) -> Path:
    """An empty home, with the developer's keys, endpoints and proxies taken out of the environment."""
    for name in filter(_SETTINGS.fullmatch, list(os.environ)):
        monkeypatch.delenv(name)
    home = tmp_path_factory.mktemp("dsh-home")
    monkeypatch.setenv("DSH_HOME", str(home))
    return home


@pytest.fixture
def loopback(dsh_home: Path) -> Iterator[LoopbackProvider]:
    """A running `LoopbackProvider`."""
    with LoopbackProvider() as provider:
        yield provider
