"""The pages on the kernel, plugins, models and configuration. test_docs.py plays their commands."""

import re
import runpy
from pathlib import Path

import pytest
from dsh_llm import SHIPPED_ROUTES, LlmError, open_llm

DOCS = Path(__file__).parents[2] / "docs"
TYPED = ["contract.md", "kernel.md", "models.md", "write-a-plugin.md", "write-an-adapter.md"]


@pytest.mark.usefixtures("dsh_home")
def test_the_config_reference_is_up_to_date():
    fresh = runpy.run_path(str(DOCS / "generate.py"))["render"]()

    assert '| `prefix` | text | `"Echo: "` | What comes before the repeated message. |' in fresh
    assert (DOCS / "config-reference.md").read_text() == fresh, "Run: python docs/generate.py"


def test_the_python_on_the_pages_passes_strict_mypy(open_page, tmp_path):
    pages = [open_page(DOCS / name).unpack() for name in TYPED]
    files = [path.name for path in tmp_path.glob("*.py")]

    assert len(files) == sum(len(page.blocks("python")) for page in pages), "Each needs a file name of its own."
    assert "no issues found" in pages[0].run("mypy", "--strict", *(f for f in files if not f.startswith("test_")))


async def test_the_providers_page_has_every_route_with_its_key_and_address(open_page, loopback, monkeypatch):
    rows = re.findall(r"(?m)^\| `(\w+)` \| [^`|]*`?(\w*)`? \| `(\w+)`", open_page(DOCS / "providers.md").text)
    assert {route for route, *_ in rows} | {"echo"} == set(SHIPPED_ROUTES)
    for route, key, address in rows:
        monkeypatch.setenv(address, f"{loopback.url}/{route}/v1")
        monkeypatch.setenv(key or "UNUSED", f"key-of-{route}")

    async with open_llm() as llm:
        for route, *_ in rows:
            with pytest.raises(LlmError):  # The loopback provider has no answer for it.
                await llm.generate(f"{route}/m", "Hi")

    sent = {(r.path.split("/")[1], *set(re.findall(r"key-of-(\w+)", str(dict(r.headers))))) for r in loopback.requests}
    assert sent == {(route, route) if key else (route,) for route, key, _ in rows}
