"""Every check. Plain `nox` runs the quick ones on this Python; `nox --tags slow` runs the rest."""

import configparser
import os
import re
import shutil
import signal
import sys
from collections.abc import Iterator
from functools import cache
from pathlib import Path
from typing import Any

import nox
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

ROOT = Path(__file__).parent
FOLDERS = sorted(path.parent for path in ROOT.glob("packages/*/pyproject.toml"))
PACKAGES = [folder.name for folder in FOLDERS]
DISTRIBUTIONS = {
    declared["name"]: declared["version"]
    for declared in (nox.project.load_toml(folder / "pyproject.toml")["project"] for folder in FOLDERS)
}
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

nox.needs_version = ">=2026.8.10"
nox.options.default_venv_backend = "uv"  # Only uv finds siblings in the workspace.
nox.options.error_on_missing_interpreters = True
nox.options.error_on_external_run = True

IMPORT_ALL = """
import importlib, pkgutil, re, sys
package = importlib.import_module(sys.argv[1])
for module in pkgutil.walk_packages(package.__path__, package.__name__ + "."):
    if not re.search(r"__main__|testkit.(replay|stores)", module.name):  # The last two need an extra.
        importlib.import_module(module.name)
"""


@cache
def settings(folder: Path) -> dict[str, Any]:
    return nox.project.load_toml(folder / "pyproject.toml")


def group(name: str, folder: Path = ROOT) -> list[str]:
    return list(nox.project.dependency_groups(settings(folder), name))


def module(folder: Path) -> str:
    """The name under which a package is imported."""
    (source,) = folder.glob("src/*/__init__.py")
    return source.parent.name


def requirements(folder: Path) -> list[Requirement]:
    """What a package needs to run, with every extra."""
    declared = settings(folder)["project"]
    lists = [declared.get("dependencies", []), *declared.get("optional-dependencies", {}).values()]
    return [Requirement(need.replace("{root:uri}", ROOT.as_uri())) for needs in lists for need in needs]


def refuse(session: nox.Session, faults: list[str]) -> None:
    if faults:
        session.error("\n".join(["", *faults]).removesuffix("."))


def install_all(session: nox.Session, *extra: str) -> None:
    names(session)  # Before a wrong name can install anything.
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
    config = configparser.ConfigParser()
    config.read(ROOT / ".importlinter")
    modules, faults = [module(folder) for folder in FOLDERS], []
    for section in ("importlinter", "importlinter:contract:layers", "importlinter:contract:consumers"):
        listed = re.findall(r"\w+", " ".join(config[section].values()))
        faults += [f"Add {name} to [{section}] in .importlinter." for name in modules if name not in listed]
    refuse(session, faults)
    install_all(session, *group("layers"))
    session.run("lint-imports", "--no-cache")


def misnamed(folder: Path) -> Iterator[str]:
    declared = settings(folder)
    name = declared["project"]["name"]
    if not name.startswith("dsh-"):
        yield f"its name, {name}, must start with dsh-."
    if folder != ROOT and settings(ROOT)["tool"]["uv"]["sources"].get(name) != {"workspace": True}:
        yield f"add `{name} = {{ workspace = true }}` to [tool.uv.sources] in the root's pyproject.toml."
    published = [] if folder == ROOT else requirements(folder)
    unpublished = [need for key in declared.get("dependency-groups", ()) for need in group(key, folder)]
    for need in [*requirements(folder), *map(Requirement, unpublished)]:
        wanted = canonicalize_name(need.name)
        if wanted not in DISTRIBUTIONS:
            if wanted in PACKAGES or re.match(r"(cordis|dsh|llm)(-|$)", wanted):
                yield f"{need.name} is none of our distributions, so it would install a stranger's code."
        elif DISTRIBUTIONS[wanted] not in need.specifier:
            yield f"{need} leaves out the version in this repository, {DISTRIBUTIONS[wanted]}."
        elif need in published and {bound.operator for bound in need.specifier} != {">=", "<"}:
            yield f"{need} must be a range such as >=0.1,<0.2, so that each package can release by itself."


@nox.session(venv_backend="none", tags=["quick"])
def names(session: nox.Session) -> None:
    """Check that siblings are asked for by their dsh- names and in ranges, never by a stranger's name on PyPI."""
    refuse(
        session, [f"{folder / 'pyproject.toml'}: {fault}" for folder in [ROOT, *FOLDERS] for fault in misnamed(folder)]
    )


@nox.session(tags=["quick"])
def tests(session: nox.Session) -> None:
    """Test every package, the command and the docs' examples, on this Python."""
    install_all(
        session, *group("types"), *group("test"), *(name for folder in FOLDERS for name in group("test", folder))
    )
    session.run("pytest", "-q", "-n", "auto", "--dist", "worksteal", *(session.posargs or ["packages", "tests/e2e"]))


def floors(session: nox.Session, folder: Path) -> list[str]:
    """Each third-party requirement of a package, pinned to its floor. An extra may raise one."""
    pins = {}
    for need in requirements(folder):
        if canonicalize_name(need.name) not in DISTRIBUTIONS:
            floor = next((bound.version for bound in need.specifier if bound.operator == ">="), None)
            if floor is None:
                session.error(f"{folder.name}: give {need} a floor, with >=.")
            pins[need.name] = f"{need.name}=={floor}"
    return list(pins.values())


def check_alone(session: nox.Session, package: str, *arguments: str, lowest: bool = False) -> None:
    names(session)
    folder = ROOT / "packages" / package
    # Pinned, because the resolver would quietly pass over a floor that cannot be installed.
    pins = floors(session, folder) if lowest else []
    session.install("--editable", str(folder), *pins, f"--resolution={'lowest-direct' if lowest else 'highest'}")
    # Before the test tools arrive, which could hide a dependency that is not declared.
    session.run("python", "-c", IMPORT_ALL, module(folder), log=False)
    session.install("--group", f"{folder / 'pyproject.toml'}:test", "--editable", str(folder), *pins)
    # The tests run on the wheel, as users get it.
    session.install("--no-deps", "--reinstall-package", settings(folder)["project"]["name"], str(folder))
    session.run("pytest", "-q", str(folder), *arguments)


def build_into_dist(session: nox.Session, packages: list[str]) -> None:
    session.install("hatch", "twine", "uv")
    shutil.rmtree(ROOT / "dist", ignore_errors=True)
    for package in packages:
        with session.chdir(ROOT / "packages" / package):
            session.run("hatch", "build", str(ROOT / "dist"), env={"HATCH_PYTHON": sys.executable, "UV_PYTHON": None})
    session.run("twine", "check", "--strict", "dist/*")


@nox.session(python=PYTHONS, default=False, tags=["slow"], allow_parallel=True)
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def matrix(session: nox.Session, package: str) -> None:
    """Test each package, installed alone, on each Python."""
    check_alone(session, package, *session.posargs)


@nox.session(python=PYTHONS[0], default=False, tags=["slow"], allow_parallel=True)
@nox.parametrize("package", PACKAGES, ids=PACKAGES)
def lowest(session: nox.Session, package: str) -> None:
    """Test each package, installed alone, with its dependencies at the lowest versions that it declares."""
    check_alone(session, package, *session.posargs, lowest=True)


@nox.session(default=False, tags=["slow"])
def build(session: nox.Session) -> None:
    """Build each package into dist/, then install and use the wheels, and a git URL, outside the checkout."""
    names(session)
    build_into_dist(session, PACKAGES)
    session.install("--editable=packages/dsh-testkit", "pytest-xdist")
    session.run("pytest", "-q", "-n", "auto", "--dist", "loadfile", "tests/installs", *session.posargs)


@nox.session(default=False, tags=["slow"], allow_parallel=True)
def docs(session: nox.Session) -> None:
    """Build the manual as a site, into site/. A warning is a failure."""
    session.install(*group("docs"))
    shutil.rmtree(ROOT / "site", ignore_errors=True)
    options = ["--quiet", "--fail-on-warning", "--nitpicky", "--conf-dir=docs", f"--doctree-dir={session.create_tmp()}"]
    session.run("sphinx-build", *options, "--fresh-env", ".", "site")


@nox.session(default=False)
def release(session: nox.Session) -> None:
    """Test the package that a tag such as llm-echo-v0.1.0 names, and build it alone into dist/."""
    package, _, version = "".join(session.posargs).rpartition("-v")
    if package not in PACKAGES:
        session.error(f"Give a tag FOLDER-vX.Y.Z, where FOLDER is one of {', '.join(PACKAGES)}.")
    if version != (declared := settings(ROOT / "packages" / package)["project"]["version"]):
        session.error(f"The tag says {version}, but {package} is at {declared}.")
    check_alone(session, package)
    build_into_dist(session, [package])
    session.run("pytest", "-q", "tests/installs/test_archives.py", "-k", f"[{package}]")


def add_suite(name: str, description: str) -> None:
    def suite(session: nox.Session) -> None:
        own = group(name) if name in settings(ROOT)["dependency-groups"] else []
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
