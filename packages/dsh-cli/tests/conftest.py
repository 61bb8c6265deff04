import subprocess
import sys
from pathlib import Path

import pytest


@pytest.fixture
def dsh(dsh_home, tmp_path):
    """Run the installed command in an empty folder; gives its status, stdout and stderr."""
    (dsh_home / "cordis.patch.yml").write_text(
        "- id: adapters\n  disabled: true\n- insert: [{id: llm-echo, name: dsh_llm_echo}]"
    )

    def dsh(*arguments, input=b""):
        command = [Path(sys.executable).with_name("dsh"), *arguments]
        done = subprocess.run(command, input=input, capture_output=True, cwd=tmp_path)
        return done.returncode, done.stdout.decode(), done.stderr.decode()

    return dsh
