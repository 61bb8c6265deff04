"""From `dsh new adapter` to an installed route and back, and what a broken adapter package costs."""

import json
import os
import re
import shlex
import subprocess
import tomllib
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
GROUPS = tomllib.loads((ROOT / "pyproject.toml").read_text())["dependency-groups"]
LINTERS = [pin for pin in GROUPS["lint"] + GROUPS["types"] if pin.startswith(("ruff", "mypy"))]


def generate(env, name):
    env.run("dsh", "new", "adapter", name)
    return env.folder / f"llm-{name}"


def routes(env):
    return [provider["id"] for provider in json.loads(env.run("dsh", "models", "--json").stdout)]


def test_a_generated_package_builds_passes_its_checks_serves_its_route_and_goes(environment):
    author = environment("dsh-cli")
    package = generate(author, "acme")
    subprocess.run(["uv", "build", "--quiet"], cwd=package, check=True)  # The wheel is built from the sdist.
    (wheel,) = package.glob("dist/dsh_llm_acme-*.whl")

    user = environment("dsh-cli", "dsh-testkit")
    user.install(*LINTERS)
    assert routes(user) == ["echo"]
    user.install("--no-index", wheel)

    assert re.search(r"\b[1-9]\d+ passed", user.run("pytest", "-q", cwd=package).stdout)
    user.run("ruff", "check", cwd=package)
    user.run("ruff", "format", "--check", cwd=package)
    user.run("mypy", "--strict", cwd=package)
    assert "acme/acme-1" in user.run("dsh", "models").stdout
    assert user.run("dsh", "run", "-m", "acme", "Hello").stdout == "Acme heard: Hello\n"

    user.uninstall("dsh-llm-acme")
    assert routes(user) == ["echo"]
    gone = user.run("dsh", "run", "-m", "acme", "Hello", check=False)
    assert (gone.returncode, "No adapter serves the provider 'acme'" in gone.stderr) == (2, True)


@pytest.mark.parametrize("installer", ["pip", "uv"])
def test_the_printed_steps_work_for_someone_who_installed_from_a_clone(environment, installer):
    env = environment()
    if installer == "pip":
        env.install("pip")
        env.run("pip", "install", "--quiet", ROOT)
    else:
        env.install(ROOT)

    printed = env.run("dsh", "new", "adapter", "acme-cloud").stdout
    steps = [shlex.split(line) for line in printed.splitlines() if line.startswith("  ")]

    installs = [step for step in steps if "install" in step]
    assert all("--no-deps" in step or step[-1].startswith("pytest") for step in installs), printed
    path = {**os.environ, "PATH": f"{env.python.parent}{os.pathsep}{os.environ['PATH']}"}
    output = "".join(
        subprocess.check_output(step, cwd=env.folder, env=path, stdin=subprocess.DEVNULL, text=True) for step in steps
    )
    assert "AcmeCloud heard: Hello\n" in output
    assert re.search(r"\b[1-9]\d+ passed", output)


# The package, an edit to its source, and the cause that the user must be told.
BROKEN = [
    ("no-import", "from cordis ", "import vendor_sdk_that_is_missing\nfrom cordis ", "vendor_sdk_that_is_missing"),
    (
        "bad-apply",
        "    ctx.llm.register",
        "    raise RuntimeError('No licence file')\n    ctx.llm.register",
        "No licence",
    ),
    ("outdated", "from dsh_llm import ", "from dsh_llm import OldChunk, ", "OldChunk"),
    ("twice", '["twice"]', '["twice", "echo"]', "'echo' is already served"),
]


def test_a_broken_package_costs_only_its_own_routes_and_is_named(environment):
    env = environment("dsh-cli")
    packages = [generate(env, "acme")]
    for name, old, new, _ in BROKEN:
        packages.append(generate(env, name))
        (source,) = packages[-1].glob("src/*/__init__.py")
        assert old in source.read_text()
        source.write_text(source.read_text().replace(old, new))
    env.install("--no-deps", *packages)

    assert routes(env) == ["acme", "echo"]
    assert env.run("dsh", "run", "-m", "echo", "Hello").stdout == "Echo: Hello\n"
    done = env.run("dsh", "run", "-m", "acme", "Hello")
    assert done.stdout == "Acme heard: Hello\n"
    assert "Traceback" not in done.stderr
    for name, *_, cause in BROKEN:
        (line,) = [line for line in done.stderr.splitlines() if f"dsh-llm-{name} 0.1.0" in line]
        assert cause in line
