"""Every check. Plain `nox` runs the quick ones on this Python; `nox --tags slow` runs the rest."""

import os
import re
import shutil
import signal
import sys
from pathlib import Path
from typing import Any

import nox

ROOT = Path(__file__).parent
FOLDERS = sorted(path.parent for path in ROOT.glob("packages/*/pyproject.toml"))
PACKAGES = [folder.name for folder in FOLDERS]
PYTHONS = ["3.11", "3.12", "3.13"]

# Each is a folder of tests/ and a session. A program that one needs and lacks is a failure.
SUITES = {
    "browser": "Drive the web UI in Chromium, which must be on PATH.",
    "cluster": "Run workers on real PostgreSQL and Temporal, which it installs with micromamba.",
    "ecosystem": "Use public MCP servers, which it installs with uv and npm.",
    "faults": "Kill dsh, fill its disk and damage its files.",
    "real": "Use real model servers. It installs them with micromamba, and downloads a 724 MB model.",
    "sandbox": "Check the sandbox's guarantees, with bubblewrap and ripgrep.",
    "ssh": "Run the workspace's tests through OpenSSH's server on loopback.",
}

os.environ.pop("PYTHONDONTWRITEBYTECODE", None)  # Or each of the many processes that tests start compiles everything.
signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job ignores Ctrl-C, and tests would inherit it.

nox.needs_version = ">=2025.5.1"
nox.options.default_venv_backend = "uv"  # Only uv finds siblings in the workspace.
nox.options.error_on_missing_interpreters = True
nox.options.error_on_external_run = True

IMPORT_ALL = """
import importlib, pkgutil, sys
package = importlib.import_module(sys.argv[1])
for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    if not module.name.endswith(("__main__", "testkit.replay", "testkit.stores")):  # These two need an extra.
        importlib.import_module(module.name)
"""


def group(name: str, folder: Path = ROOT) -> list[str]:
    return list(nox.project.dependency_groups(nox.project.load_toml(folder / "pyproject.toml"), name))


def project(folder: Path) -> dict[str, Any]:
    return nox.project.load_toml(folder / "pyproject.toml")["project"]


def install_all(session: nox.Session, *extra: str) -> None:
    session.install(*(f"--editable=packages/{package}" for package in PACKAGES), *extra)


@nox.session(tags=["quick"])
def lint(session: nox.Session) -> None:
    """Run ruff on all code."""
    session.install(*group("lint"))
    session.run("ruff", "check", ".")
    session.run("ruff", "format", "--check", ".")


@nox.session(tags=["quick"])
def types(session: nox.Session) -> None:
    """Run strict mypy on the source."""
    install_all(session, *group("types"))
    session.run("mypy", *(f"packages/{package}/src" for package in PACKAGES))


@nox.session(tags=["quick"])
def layers(session: nox.Session) -> None:
    """Check that imports point one way, and use public names only."""
    install_all(session, *group("layers"))
    session.run("lint-imports", "--no-cache")


@nox.session(venv_backend="none", tags=["quick"])
def names(session: nox.Session) -> None:
    """Check that no distribution is, or depends on, a name that belongs to a stranger on PyPI."""
    for folder in FOLDERS:
        declared = project(folder)
        extras = declared.get("optional-dependencies", {}).values()
        needs = [*declared["dependencies"], *(need for extra in extras for need in extra), *group("test", folder)]
        taken = [need for need in needs if re.match(r"(?i)(cordis\b|llm[-_.]|dsh(?![-_.\w]))", need)]
        if taken or not declared["name"].startswith("dsh-"):
            session.error(f"{folder.name}: {taken or declared['name']} must start with dsh-.")


@nox.session(tags=["quick"])
def tests(session: nox.Session) -> None:
    """Test every package, the command and the docs' examples, on this Python."""
    install_all(
        session, *group("types"), *group("test"), *(name for folder in FOLDERS for name in group("test", folder))
    )
    session.run("pytest", "-q", "-n", "auto", "--dist", "worksteal", *(session.posargs or ["packages", "tests/e2e"]))


def test_alone(session: nox.Session, package: str, *arguments: str) -> None:
    folder = ROOT / "packages" / package
    session.install("--editable", str(folder))
    # Before the test tools arrive, which could hide a dependency that is not declared.
    (source,) = folder.glob("src/*/py.typed")
    session.run("python", "-c", IMPORT_ALL, source.parent.name, log=False)
    session.install("--group", f"{folder / 'pyproject.toml'}:test", "--editable", str(folder))
    session.run("pytest", "-q", str(folder), *arguments)


def build_into_dist(session: nox.Session, packages: list[str]) -> None:
    session.install("hatch", "twine", "uv")
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    for package in packages:
        with session.chdir(ROOT / "packages" / package):
            session.run("hatch", "build", str(ROOT / "dist"), env={"HATCH_PYTHON": sys.executable, "UV_PYTHON": None})
    session.run("twine", "check", "--strict", "dist/*")


@nox.session(python=PYTHONS, default=False, tags=["slow"])
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def matrix(session: nox.Session, package: str) -> None:
    """Test each package, installed alone, on each Python."""
    test_alone(session, package, *session.posargs)


@nox.session(default=False, tags=["slow"])
def build(session: nox.Session) -> None:
    """Build each package into dist/, then install and use the wheels, and a git URL, outside the checkout."""
    build_into_dist(session, PACKAGES)
    session.install("--editable=packages/dsh-testkit")
    session.run("pytest", "-q", "tests/installs", *session.posargs)


@nox.session(default=False)
def release(session: nox.Session) -> None:
    """Test the package that a tag such as llm-echo-v0.1.0 names, and build it alone into dist/."""
    package, _, version = "".join(session.posargs).rpartition("-v")
    if package not in PACKAGES:
        session.error(f"Give a tag FOLDER-vX.Y.Z, where FOLDER is one of {', '.join(PACKAGES)}.")
    if version != (declared := project(ROOT / "packages" / package)["version"]):
        session.error(f"The tag says {version}, but {package} is at {declared}.")
    test_alone(session, package)
    build_into_dist(session, [package])


def add_suite(name: str, description: str) -> None:
    def suite(session: nox.Session) -> None:
        own = group(name) if name in nox.project.load_toml(ROOT / "pyproject.toml")["dependency-groups"] else []
        install_all(session, "uv", *group("test"), *own)
        session.run("pytest", "-q", "-rsfE", f"tests/{name}", *session.posargs)

    suite.__doc__ = description
    nox.session(name=name, default=False, tags=["slow"])(suite)


for entry in SUITES.items():
    add_suite(*entry)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Measure dsh and its peers side by side. Arguments choose benchmarks by name."""
    install_all(session, "uv", *group("bench"), *group("test"), *group("browser"), *group("ssh"))
    options = []
    for name in ("peers", "original"):
        venv = str(Path(session.virtualenv.location) / name)
        session.run("uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv)
        session.run("uv", "pip", "install", "--quiet", "--python", venv, *group(name))
        options += [f"--{name}", venv]
    session.run("python", "tests/benchmarks/run.py", *options, *session.posargs)


@nox.session(venv_backend="micromamba", default=False, tags=["slow"])
def workflows(session: nox.Session) -> None:
    """Check the GitHub workflows with actionlint."""
    session.conda_install("actionlint", channel="conda-forge")
    session.run("actionlint", *map(str, ROOT.glob(".github/workflows/*.yml")))
