"""Every check. Plain `nox` runs the quick ones on this Python; `nox --tags slow` runs the rest."""

import shutil
import sys
from pathlib import Path

import nox

ROOT = Path(__file__).parent
PACKAGES = sorted(path.parent.name for path in ROOT.glob("packages/*/pyproject.toml"))
PYTHONS = ["3.11", "3.12", "3.13"]

nox.needs_version = ">=2025.5.1"
nox.options.default_venv_backend = "uv"  # Only uv finds siblings in the workspace.
nox.options.error_on_missing_interpreters = True
nox.options.error_on_external_run = True

IMPORT_ALL = """
import importlib, pkgutil, sys
package = importlib.import_module(sys.argv[1])
for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    if not module.name.endswith("__main__"):
        importlib.import_module(module.name)
"""


def group(name: str, folder: Path = ROOT) -> list[str]:
    return list(nox.project.dependency_groups(nox.project.load_toml(folder / "pyproject.toml"), name))


def install_all(session: nox.Session, *extra: str) -> None:
    session.install(*(f"--editable=packages/{package}" for package in PACKAGES), *extra)


def test_alone(session: nox.Session, package: str) -> None:
    folder = ROOT / "packages" / package
    session.install("--editable", str(folder))
    # Before the test tools arrive, which could hide a dependency that is not declared.
    (source,) = folder.glob("src/*/py.typed")
    session.run("python", "-c", IMPORT_ALL, source.parent.name, log=False)
    session.install("--group", f"{folder / 'pyproject.toml'}:test", "--editable", str(folder))
    session.run("pytest", "-q", str(folder), *session.posargs)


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


@nox.session(tags=["quick"])
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def unit(session: nox.Session, package: str) -> None:
    """Test one package, installed alone, on this Python."""
    test_alone(session, package)


@nox.session(tags=["quick"])
def e2e(session: nox.Session) -> None:
    """Test what crosses packages: the command, and the examples in the docs."""
    install_all(session, *group("types"))
    session.run("pytest", "-q", "tests/e2e", *session.posargs)


@nox.session(python=PYTHONS, default=False, tags=["slow"])
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def matrix(session: nox.Session, package: str) -> None:
    """Test each package, installed alone, on each Python."""
    test_alone(session, package)


@nox.session(default=False, tags=["slow"])
def build(session: nox.Session) -> None:
    """Build each package into dist/, then install and use the wheels, and a git URL, outside the checkout."""
    session.install("hatch", "uv", "--editable=packages/dsh-testkit")
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    for package in PACKAGES:
        with session.chdir(ROOT / "packages" / package):
            session.run("hatch", "build", str(ROOT / "dist"), env={"HATCH_PYTHON": sys.executable, "UV_PYTHON": None})
    session.run("pytest", "-q", "tests/installs", *session.posargs)


@nox.session(default=False, tags=["slow"])
def real(session: nox.Session) -> None:
    """Test against real model servers. It installs them with micromamba, and downloads a 724 MB model."""
    install_all(session, *group("real"))
    session.run("pytest", "-q", "-rs", "tests/real", *session.posargs)


@nox.session(default=False)
def bench(session: nox.Session) -> None:
    """Measure dsh and its peers side by side. Arguments choose benchmarks by name."""
    install_all(session)
    peers = Path(session.create_tmp()) / "peers"
    session.run("uv", "venv", "--quiet", "--allow-existing", "--python", sys.executable, str(peers))
    session.run("uv", "pip", "install", "--quiet", "--python", str(peers), *group("peers"))
    session.run("python", "tests/benchmarks/run.py", "--peers", str(peers), *session.posargs)


@nox.session(venv_backend="micromamba", default=False, tags=["slow"])
def workflows(session: nox.Session) -> None:
    """Check the GitHub workflows with actionlint."""
    session.conda_install("actionlint", channel="conda-forge")
    session.run("actionlint", *map(str, ROOT.glob(".github/workflows/*.yml")))
