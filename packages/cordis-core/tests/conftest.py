import sys
import textwrap

import pytest
from cordis import PLUGIN_ERROR, open_context


@pytest.fixture
async def ctx():
    async with open_context() as root:
        yield root


@pytest.fixture
def errors(ctx):
    """What the kernel reported, as (plugin name, error text)."""
    reported = []
    ctx.on(PLUGIN_ERROR, lambda fiber, error: reported.append((fiber.name, str(error))))
    return reported


@pytest.fixture
def write(tmp_path):
    def write(name, text):
        path = tmp_path / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(textwrap.dedent(text).lstrip("\n"))
        return path

    return write


@pytest.fixture
def install(write, tmp_path, monkeypatch):
    """Install a distribution of one module, with real entry-point metadata."""
    modules = []

    def install(module, source, entry_points):
        write(f"site/{module}.py", source)
        write(f"site/{module}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {module}\nVersion: 1.0\n")
        write(f"site/{module}-1.0.dist-info/entry_points.txt", entry_points)
        monkeypatch.syspath_prepend(tmp_path / "site")
        modules.append(module)

    yield install
    for module in modules:
        sys.modules.pop(module, None)
