"""`dsh new`."""

import json
import re
import shlex
import shutil
import sys
from pathlib import Path

import click

from ..errors import CommandError

MAX_NAME = 32

_TEMPLATES = Path(__file__).parents[1] / "templates" / "adapter"
_FILES = {
    "pyproject.toml": "pyproject.toml.in",
    "README.md": "README.md.in",
    ".gitignore": "gitignore.in",
    ".github/workflows/publish.yml": "publish.yml.in",
    "src/@module@/__init__.py": "adapter.py.in",
    "src/@module@/py.typed": "py.typed.in",
    "tests/test_adapter.py": "test_adapter.py.in",
}


@click.group()
def new() -> None:
    """Start a package of your own."""


@new.command()
@click.argument("name")
def adapter(name: str) -> None:
    """Write llm-NAME/, an adapter package that serves the route NAME.

    It has typed source, conformance tests and a publishing workflow, and runs with no key.
    """
    _check(name)
    folder = Path(f"llm-{name}")
    try:
        _write(folder, name)
    except FileExistsError:
        raise CommandError(f"{folder} already exists. Move it away, or choose another name.", 2) from None
    except OSError as error:
        raise CommandError(f"Cannot write {folder}: {error.strerror}.") from None
    click.echo(_next_steps(folder, name))


def _check(name: str) -> None:
    from dsh_llm import SHIPPED_ROUTES

    if not re.fullmatch(r"[a-z][a-z0-9]*(-[a-z0-9]+)*", name) or len(name) > MAX_NAME:
        raise CommandError(
            f"{name!r} cannot name an adapter. Use up to {MAX_NAME} lower-case letters, digits and single hyphens, "
            "starting with a letter, as in acme or acme-cloud.",
            2,
        )
    if name.partition("-")[0] in ("llm", "dsh"):
        raise CommandError(f"Leave dsh and llm out of {name!r}: the name acme already gives dsh-llm-acme.", 2)
    # Taken even where their packages are not installed: they will be on some user's machine.
    if name in SHIPPED_ROUTES or f"llm-{name}" in SHIPPED_ROUTES.values():
        raise CommandError(f"{name!r} belongs to an adapter that comes with dsh. Try {f'my-{name}'!r}.", 2)


def _write(folder: Path, name: str) -> None:
    words = {
        "name": name,
        "module": f"dsh_llm_{name.replace('-', '_')}",
        "title": "".join(map(str.capitalize, name.split("-"))),
    }

    def fill(text: str) -> str:
        return re.sub(r"@(name|module|title)@", lambda found: words[found[1]], text)

    folder.mkdir()
    try:
        for target, template in _FILES.items():
            path = folder / fill(target)
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(fill((_TEMPLATES / template).read_text("utf-8")), "utf-8", newline="\n")
    except BaseException:
        shutil.rmtree(folder, ignore_errors=True)  # Half a package would block the next try.
        raise


def _next_steps(folder: Path, name: str) -> str:
    from importlib.util import find_spec

    python = shlex.quote(sys.executable)
    # An environment that uv made has no pip.
    install = f"{python} -m pip install" if find_spec("pip") else f"uv pip install --python {python}"
    kit = []
    if not find_spec("dsh_testkit"):
        kit = [f"{install} --no-deps {shlex.quote(_testkit())}", f"{install} 'pytest>=8.4'"]
    # --no-deps: a dsh that came from a clone must not be mixed with packages from an index.
    use = [f"{install} --no-deps -e ./{folder}", f"dsh run -m {name} Hello"]
    test = [*kit, f"{python} -m pytest {folder}"]
    lines = [f"Wrote {folder}/. Install it beside dsh, and try it:", "", *(f"  {step}" for step in use), ""]
    lines += ["Run its tests:", "", *(f"  {step}" for step in test), "", f"{folder}/README.md says what to change."]
    return "\n".join(lines)


def _testkit() -> str:
    """The test kit's folder, in the clone that dsh was installed from if that is still there."""
    from importlib.metadata import distribution
    from urllib.parse import urlsplit
    from urllib.request import url2pathname

    url = urlsplit(json.loads(distribution("dsh-cli").read_text("direct_url.json") or "{}").get("url", ""))
    beside = Path(url2pathname(url.path)).parent / "dsh-testkit"
    return str(beside) if url.scheme == "file" and beside.is_dir() else "/PATH/TO/DSH/CLONE/packages/dsh-testkit"
