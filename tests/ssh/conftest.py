"""These tests need OpenSSH's server and bubblewrap, and use the fixtures of dsh-workspace."""

import runpy
from pathlib import Path

import pytest

_here = Path(__file__).parent
for _path in (_here / "loopback_ssh.py", _here.parents[1] / "packages/dsh-workspace/tests/conftest.py"):
    globals().update({name: value for name, value in runpy.run_path(str(_path)).items() if not name.startswith("_")})


@pytest.fixture
def other_world(sshd, user_home):
    """By way of ~/.ssh, in the test's own home."""
    return sshd.admit(user_home)
