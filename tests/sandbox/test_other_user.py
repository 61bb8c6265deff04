"""Run the guarantees again as the other kind of user: an ordinary one if this is root, else root."""

import os
import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[2]
SUITES = [
    *("tests/sandbox/test_confinement.py", "tests/sandbox/test_leftovers.py"),
    *(f"packages/dsh-workspace/tests/test_{name}.py" for name in ("bash", "boundary", "permissions")),
]


def as_other_user():
    if os.getuid() != 0:
        return ["unshare", "--map-root-user"]
    # Python or the checkout may lie in a folder that only root enters. A private mount shows just those.
    needed = [Path(path).resolve() for path in (sys.base_prefix, sys.prefix, ROOT)]
    closed = {above for path in needed for above in path.parents if not above.stat().st_mode & 0o001}
    mounts = [word for folder in sorted(closed) for word in ("--tmpfs", folder)]
    mounts += [word for path in needed for word in ("--dir", path, "--ro-bind", path, path)]
    return ["bwrap", "--dev-bind", "/", "/", *mounts, "setpriv", "--reuid=65534", "--regid=65534", "--clear-groups"]


def test_the_guarantees_hold_for_the_other_kind_of_user():
    env = {name: value for name, value in os.environ.items() if name not in ("USER", "LOGNAME", "TMPDIR")}
    pytest = [sys.executable, "-B", "-m", "pytest", "-q", "--tb=short", "-p", "no:cacheprovider", *SUITES]
    done = subprocess.run([*as_other_user(), *pytest], cwd=ROOT, env=env | {"HOME": "/nonexistent"}, timeout=900)
    assert done.returncode == 0
