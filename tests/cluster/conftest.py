import runpy
from pathlib import Path

import pytest

SERVERS = runpy.run_path(str(Path(__file__).with_name("servers.py")))  # The benchmarks use it too.


@pytest.fixture(scope="session")
def servers():
    with SERVERS["serving"]() as running:
        yield running


@pytest.fixture
def until():
    return SERVERS["until"]


@pytest.fixture
def database(servers, dsh_home):
    return servers.database()


@pytest.fixture
def store_patches(database):
    row = {"id": "session-postgres", "name": "session-postgres", "config": {"url": database}}
    return [{"id": "session-store", "disabled": True}, {"insert": [row]}]
