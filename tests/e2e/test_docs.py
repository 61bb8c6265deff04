"""Every page's links and examples. A page whose commands need more set-up says `<!-- Run by TEST_FILE -->`."""

import re
import runpy
from pathlib import Path

import pytest
from dsh_base import Harness

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")])
BLOCK = re.compile(r"(?ms)^```(\w*)\n((?:# ([\w~./-]+\.\w+)\b)?.*?)^```$")
RUN_BY = re.compile(r"<!-- Run by (\S+) -->")


def each(pages):
    return pytest.mark.parametrize("path", pages, ids=lambda path: str(path.relative_to(ROOT)))


def prose(path):
    return re.sub(r"(?ms)^```.*?^```$", "", path.read_text())


def anchors(path):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(path))
    }


def unplayed(language):
    """Each block that no command on its page reaches, by itself or through other files, as `path` and `block`."""
    found = []
    for path in PAGES:
        blocks = BLOCK.findall(path.read_text())
        reached = "\n".join(re.findall(r"(?m)^\$ .*", "".join(text for kind, text, _ in blocks if kind == "console")))
        while more := [block for block in blocks if block[2] and Path(block[2]).name in reached]:
            reached += "".join(text for _, text, _ in more)
            blocks = [block for block in blocks if block not in more]
        for number, (kind, text, name) in enumerate(blocks):
            if kind == language:
                found.append(pytest.param(path, text, id=f"{path.relative_to(ROOT)}-{name or number}"))
    return pytest.mark.parametrize(("path", "block"), found)


@each(PAGES)
def test_every_link_leads_somewhere(path):
    for target, anchor in re.findall(r"\]\(([\w./-]*)(?:#([\w-]+))?\)", prose(path)):
        linked = path.parent / target if target else path
        assert linked.exists(), target
        assert not anchor or anchor in anchors(linked), f"{target}#{anchor}"
    for test_file in RUN_BY.findall(prose(path)):
        assert path.name in (ROOT / test_file).read_text()


@each([path for path in PAGES if "```console" in path.read_text() and not RUN_BY.search(prose(path))])
def test_each_command_prints_what_the_page_shows(path, open_page):
    assert open_page(path).play()


@unplayed("yaml")
def test_each_other_patch_is_accepted(path, block, open_page, tmp_path):
    """`dsh config` checks ids, keys and values but starts nothing, so no example's host is called."""
    page = open_page(path).unpack()
    (tmp_path / "shown.yml").write_text(block)
    profile = re.match(r"# \S+/profiles/(\w+)/profile.yml", block)
    options = ["--profile", profile[1]] if profile else ["--patch", "shown.yml"]

    rows = page.run("dsh", "config", *options, **dict.fromkeys(re.findall(r"!env (\w+)", block), "example:1"))

    assert "- id: llm " in rows


@unplayed("python")
async def test_each_other_program_is_a_plugin_that_starts_or_a_test_that_is_run(path, block, dsh_home, tmp_path):
    if block.startswith("# test_"):
        assert any(path.relative_to(ROOT).as_posix() in test.read_text() for test in ROOT.glob("tests/*/test_*.py"))
        return
    (file := tmp_path / "shown.py").write_text(block)
    apply = runpy.run_path(str(file)).get("apply")
    assert apply, "Name it in its first line, and run it in a console block."
    # An example may stand in for a shipped service, or for Echo.
    row = {"id": "shown", "name": str(file), "isolate": {apply.key: True} if hasattr(apply, "key") else {}}

    async with Harness([{"id": "llm-echo", "disabled": True}, {"insert": [row]}]) as harness:
        assert harness.ctx["loader"].entries["shown"].fiber.state == "active"
