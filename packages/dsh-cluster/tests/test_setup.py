"""What can be shown with no server. The rest is in the repository's tests/cluster."""

import socket
import subprocess
import sys
from pathlib import Path

import pytest
from cordis import ConfigError
from dsh_agent import AgentError
from dsh_base import Harness

pytestmark = pytest.mark.anyio


@pytest.fixture
def anyio_backend():
    return "asyncio"


@pytest.fixture
def closed(dsh_home):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{unused.getsockname()[1]}"


def patches(url, address):
    store = {"name": "session-postgres", "config": {"url": url}}
    runner = {"name": "task-runner-temporal", "config": {"address": address}}
    return [{"id": "session-store", "disabled": True}, {"insert": [store, runner]}]


def test_a_worker_needs_the_patch(dsh_home):
    done = subprocess.run([Path(sys.executable).with_name("dsh"), "worker"], capture_output=True, text=True)
    assert (done.returncode, "--patch" in done.stderr) == (2, True)


def test_the_clients_are_imported_on_first_use(closed):
    code = f"""
import sys
from dsh_base import SyncHarness
with SyncHarness({patches(f"postgresql://{closed}/dsh", closed)!r}):
    assert not sys.modules.keys() & {{"psycopg", "temporalio"}}
"""
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_the_runner_refuses_a_store_that_workers_cannot_share(closed):
    with pytest.raises(ConfigError, match="add session-postgres"):
        async with Harness([{"insert": [{"name": "task-runner-temporal", "config": {"address": closed}}]}]):
            pass


@pytest.mark.parametrize(
    ("url", "why"),
    [
        ("postgresql://dsh:hunter2@{}/dsh", "refused"),
        ("postgresql://dsh:a%40hunter2@{}/dsh?application_name=me@work", "refused"),
        ("postgres:/dsh:hunter2@{}", "is not like"),
        ("postgresql://dsh:a@{0}/hunter2@{0}/dsh", "as %40"),
        ("postgres://127.0.0.1:hunter2/a@{}/dsh", "as %2F"),
    ],
)
async def test_a_database_that_cannot_be_reached_is_reported_without_its_password(closed, url, why):
    async with Harness(patches(url.format(closed), closed)) as harness:
        with pytest.raises(AgentError, match=why) as caught:
            await harness.ctx.sessions.list()
    assert "hunter2" not in str(caught.value)


async def test_a_batch_says_what_it_cannot_reach_or_send(closed):
    async with Harness(patches(f"postgresql://{closed}/dsh", closed)) as harness:
        with pytest.raises(AgentError, match=f"Cannot use Temporal at {closed}"):
            await harness.batch(["Hello"], "echo")

        def now() -> str:
            """The time."""
            return "noon"

        with pytest.raises(AgentError, match="cannot be sent to a worker"):
            await harness.batch(["Hello"], "echo", tools=[now])
