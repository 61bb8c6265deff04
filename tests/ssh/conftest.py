"""These tests need OpenSSH's server and bubblewrap, and use the fixtures of dsh-workspace."""

import runpy
from pathlib import Path

_here = Path(__file__).parent
for _path in (_here / "loopback_ssh.py", _here.parents[1] / "packages/dsh-workspace/tests/conftest.py"):
    globals().update({name: value for name, value in runpy.run_path(str(_path)).items() if not name.startswith("_")})
