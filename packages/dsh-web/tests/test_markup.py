import random
import re
from html.parser import HTMLParser
from pathlib import Path

import dsh_web
import pytest
from dsh_web import markup
from dsh_web.draft import Draft

TAGS = {
    *[
        "p",
        "br",
        "a",
        "em",
        "strong",
        "s",
        "code",
        "pre",
        "div",
        "header",
        "span",
        "ul",
        "ol",
        "li",
        "blockquote",
        "hr",
        "table",
        "thead",
        "tbody",
        "tr",
        "th",
        "td",
    ]
}
PIECES = [
    *(
        "<script>x()</script>",
        "<img src=x onerror=x()>",
        "[a](javascript:x())",
        "[a](JaVa&#115;cript:x())",
        "[a](/api)",
    ),
    *("![a](https://img.test/a.png)", "![a](data:image/png;base64,AA)", "<javascript:x()>", "[a](//other.test)"),
    *('[a](https://a.test/"onclick="x() "t\\"itle")', '```"><b>\n', "```html\n", "```\n", "|a|b|\n|:-:|-|\n"),
    *("\n", "\n\n", "\r\n", "> ", "- ", "1. ", "# ", "*", "`", "    ", "word ", "https://a.test/x ", "\ud83d"),
]


class Page(HTMLParser):
    """Fails on anything that could run or load."""

    def __init__(self, html):
        super().__init__()
        self.text = ""
        self.feed(html)

    def handle_starttag(self, tag, attrs):
        assert tag in TAGS or re.fullmatch("h[1-6]", tag)
        assert dict(attrs).keys() <= {"href", "title", "target", "rel", "class", "start"}
        assert re.match("https?://|mailto:", dict(attrs).get("href", "mailto:"))

    def handle_data(self, data):
        self.text += data


def streamed(pieces):
    draft = Draft(1)
    for piece in pieces:
        draft.write(piece)
        draft.settle()
    return "".join(draft.blocks) + draft.tail


def whole(text):
    return markup.render(markup.parse(text))


def test_no_mix_of_markdown_can_run_or_load_anything():
    dice = random.Random(7)
    for _ in range(200):
        pieces = dice.choices(PIECES, k=12)
        Page(streamed(pieces))
        Page(whole("".join(pieces[:-1]).replace("\ud83d", "")))
    assert Page(whole("<b>x</b>")).text == "<b>x</b>\n"


def test_brackets_that_never_close_are_text():
    html = whole("[[a](https://a.test) [1m *b* [")
    assert (Page(html).text, html.count("<a "), html.count("<em>")) == ("[a [1m b [\n", 1, 1)


def test_addresses_become_links_and_file_names_do_not():
    assert re.findall('href="(.*?)"', whole("See setup.py and https://a.test/x.")) == ["https://a.test/x"]


@pytest.mark.parametrize("newline", ["\n", "\r\n"])
def test_a_stream_looks_as_the_whole_answer_will(newline):
    text = (
        "# Title\n\nSome *text*\nhere.\n\n1. a\n\n2. b\n\n```py\nx = 1\n\ny = 2\n```\n\n|a|b|\n|-|-|\n|1|2|\n\n> End\n"
    )
    assert streamed(text.replace("\n", newline)) == whole(text)


@pytest.mark.parametrize(
    ("start", "unit"),
    [("", "zq "), ("", "zq"), ("", "zq\n\n"), ("", "- zq\n"), ("```py\n", "zq = 1\n"), ("|a|\n|-|\n", "|zq|\n")],
)
def test_a_long_block_loses_nothing_and_is_parsed_in_linear_time(start, unit, monkeypatch):
    parsed, parse = [], markup.parse
    monkeypatch.setattr(markup, "parse", lambda text: parsed.append(len(text)) or parse(text))
    piece = unit * (400 // len(unit))

    html = streamed([start, *[piece] * 30])

    assert Page(html).text.count("z") == piece.count("z") * 30
    assert max(parsed) < 2500
    assert html.count("<header>") == start.count("```")
    assert ("<p>" in html) is (not start and "-" not in unit)


@pytest.mark.parametrize("language", ["console", "pycon", "html", "diff", "nothing"])
def test_highlighting_changes_no_character(language):
    code = "\ufeff$ ls <a>\n\t>>> 1 & 2\n+ unfinished"
    for text in (code, code[1:]):
        assert Page(whole(f"```{language}\n{text}")).text == language + text


def test_a_huge_paragraph_keeps_its_words():
    text = " ".join(f"w{number}" for number in range(12_000))
    assert Page(whole(text)).text.split() == text.split()


def test_every_sentence_of_the_page_has_its_chinese():
    static = Path(dsh_web.__file__).with_name("static")
    code = "".join(path.read_text("utf-8") for path in static.glob("*.js"))
    table = dict(re.findall(r'^  "?(.+?)"?:\s+"(.*)",$', (static / "zh.js").read_text("utf-8"), re.MULTILINE))
    for sentence in re.findall(r'\bt\(\s*"(.*?)"', code):
        assert set(re.findall(r"\{\w+\}", table[sentence])) == set(re.findall(r"\{\w+\}", sentence))
