"""What the wheels and sdists in dist/ hold."""

import re
import subprocess
import tomllib
import zipfile
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PACKAGES = sorted(path.parent for path in ROOT.glob("packages/*/pyproject.toml"))

pytestmark = pytest.mark.parametrize("package", PACKAGES, ids=lambda path: path.name)


def settings(package):
    return tomllib.loads((package / "pyproject.toml").read_text())


def built(package, ending, folder=ROOT / "dist"):
    (archive,) = folder.glob(f"{settings(package)['project']['name'].replace('-', '_')}-*{ending}")
    return archive


def contents(wheel):
    """Its code and data, and its metadata."""
    files, metadata = {}, {}
    with zipfile.ZipFile(wheel) as zipped:
        for name in zipped.namelist():
            _, is_metadata, rest = name.partition(".dist-info/")
            (metadata if is_metadata else files)[rest or name] = zipped.read(name)
    return files, metadata


def test_the_wheel_holds_the_whole_source_its_licence_and_types(package):
    listing = ["git", "ls-files", "-z", "--cached", "--others", "--exclude-standard"]
    source = subprocess.check_output(listing, cwd=package / "src", text=True).split("\0")[:-1]
    files, metadata = contents(built(package, ".whl"))
    assert sorted(files) == sorted(source)
    assert any(re.fullmatch(r"\w+/py\.typed", name) for name in files)
    assert metadata["licenses/LICENSE"] == (ROOT / "LICENSE").read_bytes()


def test_the_sdist_builds_the_same_wheel_with_the_oldest_backend(package, tmp_path):
    oldest = tmp_path / "constraints.txt"
    oldest.write_text("\n".join(settings(package)["build-system"]["requires"]).replace(">=", "=="))
    build = ["uv", "build", "--quiet", "--wheel", "--build-constraints", oldest, "--out-dir", tmp_path]
    subprocess.run([*build, built(package, ".tar.gz")], cwd=tmp_path, check=True)
    files, metadata = contents(built(package, ".whl"))
    rebuilt_files, rebuilt_metadata = contents(built(package, ".whl", tmp_path))
    assert rebuilt_files == files
    for name in ("entry_points.txt", "licenses/LICENSE"):
        assert rebuilt_metadata.get(name) == metadata.get(name)


def test_the_page_on_pypi_has_no_link_into_the_repository(package):
    page = contents(built(package, ".whl"))[1]["METADATA"].decode()
    prose = re.sub(r"(?ms)^```.*?^```$|`[^`]*`", "", page)
    assert re.findall(r"\]\((?!https?://|#)(.*?)\)", prose) == []
