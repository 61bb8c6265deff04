import os
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
from click.testing import CliRunner
from dsh_cli.main import main
from dsh_llm import open_llm


@pytest.fixture(autouse=True)
def in_an_empty_folder(tmp_path, monkeypatch, dsh_home):
    monkeypatch.chdir(tmp_path)


def new(name):
    return CliRunner().invoke(main, ["new", "adapter", "--", name])


def test_it_writes_a_whole_package_with_nothing_left_to_fill_in():
    assert new("acme-cloud").exit_code == 0

    folder = Path("llm-acme-cloud")
    files = {path.relative_to(folder).as_posix(): path.read_text() for path in folder.rglob("*") if path.is_file()}
    assert sorted(files) == [
        ".github/workflows/publish.yml",
        ".gitignore",
        "README.md",
        "pyproject.toml",
        "src/dsh_llm_acme_cloud/__init__.py",
        "src/dsh_llm_acme_cloud/py.typed",
        "tests/test_adapter.py",
    ]
    assert not [
        name for name, text in files.items() if any(f"@{word}@" in text for word in ("name", "module", "title"))
    ]
    project = tomllib.loads(files["pyproject.toml"])["project"]
    assert project["name"] == "dsh-llm-acme-cloud"
    assert project["entry-points"] == {"dsh.adapters": {"llm-acme-cloud": "dsh_llm_acme_cloud"}}


@pytest.mark.parametrize("name", ["acme", "x", "class", "a1-2b", "name", "a" * 32])
async def test_the_adapter_answers_as_generated(name):
    new(name)
    (source,) = Path(f"llm-{name}").glob("src/*/__init__.py")

    async with open_llm(patches=[{"insert": [{"id": "mine", "name": str(source)}]}]) as llm:
        assert (await llm.generate(name, "Hello")).text.endswith(" heard: Hello")


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        *((name, "lower-case letters") for name in ["", "Acme", "a_b", "a b", "a/b", "../a", "a.b", "9a", "é"]),
        *((name, "single hyphens") for name in ["-a", "a-", "a--b", "acme\n"]),
        ("a" * 33, "up to 32"),
        *((name, "Leave dsh and llm out") for name in ["llm", "llm-acme", "dsh-llm-acme"]),
        *((name, "comes with dsh") for name in ["echo", "deepseek", "openai", "openai-compat", "ollama"]),
    ],
)
def test_a_bad_name_is_refused_and_nothing_is_written(name, cause):
    result = new(name)

    assert result.exit_code == 2
    assert cause in result.stderr
    assert os.listdir() == []


@pytest.mark.parametrize("make", [Path.mkdir, Path.touch, lambda path: path.symlink_to("nowhere")])
def test_whatever_is_in_the_way_is_left_alone(make):
    make(Path("llm-acme"))

    result = new("acme")

    assert result.exit_code == 2
    assert "llm-acme already exists" in result.stderr
    assert list(Path().rglob("*")) == [Path("llm-acme")]


def test_a_second_run_keeps_the_authors_edits():
    new("acme")
    Path("llm-acme/README.md").write_text("Mine")

    assert new("acme").exit_code == 2
    assert Path("llm-acme/README.md").read_text() == "Mine"


def test_a_failed_write_leaves_no_half_package(monkeypatch):
    def full(*args, **kwargs):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(Path, "write_text", full)

    result = new("acme")

    assert (result.exit_code, result.stderr) == (1, "dsh: Cannot write llm-acme: No space left on device.\n")
    assert os.listdir() == []


def test_it_says_how_to_install_beside_this_dsh_without_an_index():
    (install,) = [shlex.split(line) for line in new("acme").stdout.splitlines() if "./llm-acme" in line]

    assert sys.executable in install
    assert install[-3:] == ["--no-deps", "-e", "./llm-acme"]


def test_importing_the_command_loads_no_harness():
    code = "import sys, dsh_cli.commands.new; print({'cordis', 'dsh_llm', 'pydantic', 'asyncio'} & set(sys.modules))"

    assert subprocess.check_output([sys.executable, "-c", code], text=True) == "set()\n"
