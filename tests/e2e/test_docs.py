"""Every page's links and examples. A page whose commands need more set-up says `<!-- Run by TEST_FILE -->`."""

import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[2]
PAGES = sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("packages/*/README.md")])
RUN_BY = re.compile(r"<!-- Run by (\S+) -->")


def each(pages):
    return pytest.mark.parametrize("path", pages, ids=lambda path: str(path.relative_to(ROOT)))


def prose(path):
    return re.sub(r"(?ms)^```.*?^```$", "", path.read_text())


def anchors(path):
    return {
        re.sub(r"[^\w -]", "", title).lower().replace(" ", "-") for title in re.findall(r"(?m)^#+ (.*)", prose(path))
    }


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
