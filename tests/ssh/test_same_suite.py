import os
import subprocess
import sys
from pathlib import Path

import pytest

HERE = Path(__file__).parent


@pytest.mark.parametrize("suite", ["packages/dsh-workspace/tests", "tests/sandbox"])
def test_the_workspace_suite_passes_unchanged_over_ssh(suite, tmp_path):
    command = [sys.executable, "-m", "pytest", "-q", "-p", "loopback_ssh", "--basetemp", tmp_path / "t", suite]
    command += ["--ignore", "tests/sandbox/test_other_user.py"]  # It starts a run of its own, on this machine.
    subprocess.run(command, cwd=HERE.parents[1], env={**os.environ, "PYTHONPATH": str(HERE)}, check=True)
    assert "Accepted publickey" in (tmp_path / "t/sshd0/log").read_text()
