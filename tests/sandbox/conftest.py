"""The sandbox's guarantees. They need bubblewrap, ripgrep and git, and use the fixtures of dsh-workspace."""

import runpy
import shutil
from pathlib import Path

import pytest

_shared = runpy.run_path(str(Path(__file__).parents[2] / "packages/dsh-workspace/tests/conftest.py"))
globals().update({name: value for name, value in _shared.items() if not name.startswith("_")})


@pytest.fixture
def user():
    """One who allows nothing, so that no test passes outside the sandbox."""
    assert all(map(shutil.which, ("bwrap", "rg", "git"))), "Install bubblewrap, ripgrep and git."
    return _shared["User"](trusts_commands=False)


@pytest.fixture
def bash(tool):
    async def bash(command, **more):
        said = await tool("bash", command=command, **more)
        assert not said.startswith("Error: "), said
        return said

    return bash
