"""Clean environments outside the checkout, filled from the wheels in dist/."""

import os
import re
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]


def wheels_for(names):
    """The wheels of these distributions and of the siblings that they need. No sibling comes from an index."""
    built = {wheel.name.partition("-")[0].replace("_", "-"): wheel for wheel in (ROOT / "dist").glob("*.whl")}
    found, todo = {}, list(names)
    while todo:
        name = todo.pop()
        if name not in found:
            found[name] = built[name]
            with zipfile.ZipFile(built[name]) as wheel:
                metadata = wheel.read(next(n for n in wheel.namelist() if n.endswith("/METADATA"))).decode()
            todo += re.findall(r"^Requires-Dist: (dsh-[\w-]+)[^;\n]*$", metadata, re.MULTILINE)
    return list(found.values())


class Environment:
    def __init__(self, folder):
        self.folder = folder
        self.python = folder / "venv" / "bin" / "python"
        self._uv("venv", "--python", sys.executable, folder / "venv")

    def _uv(self, *arguments):
        subprocess.run(["uv", "--quiet", *map(str, arguments)], cwd=self.folder, check=True)

    def install(self, *requirements):
        self._uv("pip", "install", "--python", self.python, *requirements)

    def uninstall(self, name):
        self._uv("pip", "uninstall", "--python", self.python, name)

    def run(self, program, *arguments, cwd=None, env=None, check=True):
        done = subprocess.run(
            [self.python.with_name(program), *map(str, arguments)],
            cwd=cwd or self.folder,
            env={**os.environ, **(env or {})},
            stdin=subprocess.DEVNULL,
            capture_output=True,
            text=True,
            timeout=600,
        )
        assert not check or done.returncode == 0, done.stdout + done.stderr
        return done


@pytest.fixture(scope="session")
def make_environment(tmp_path_factory):
    def make(*distributions):
        made = Environment(tmp_path_factory.mktemp("environment"))
        if distributions:
            made.install(*wheels_for(distributions))
        return made

    return make


@pytest.fixture
def environment(make_environment, dsh_home):
    return make_environment
