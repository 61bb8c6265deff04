"""The API reference is whole, and says what the source says."""

import runpy
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.fixture(scope="module")
def generator():
    return runpy.run_path(str(DOCS / "generate_api.py"))


def test_every_public_name_has_a_docstring(generator):
    missing = generator["undocumented"]()
    assert not missing, f"Give these a docstring: {', '.join(missing)}"


def test_the_reference_is_up_to_date(generator):
    stored = {path: path.read_text("utf-8") for path in [DOCS / "api.md", *DOCS.glob("api/*")]}
    stale = {path.name for path, _ in stored.items() ^ generator["render"]().items()}
    assert not stale, "Run: python docs/generate_api.py"
