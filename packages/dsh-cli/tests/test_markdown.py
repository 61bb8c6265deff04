import random
import re

import pytest
from dsh_cli.chat import streaming
from dsh_cli.chat.markdown import render
from dsh_cli.chat.streaming import MAX_OPEN_CHARS, MarkdownStream

DOCUMENT = """\
Title
=====

A **bold** [link](https://example.com), <https://a.b> and List<T>.
Next line

3. three
   - nested

     ```sh
     ls

     pwd
     ```
4. four

> quoted

| a | b |
|---|--:|
| one | 2 |

````md
```py
x
```
````
[1]: https://source.example
"""


def streamed(source, sizes, width=60):
    stream, rows, at = MarkdownStream(), [], 0
    while at < len(source):
        stream.add(source[at : (at := at + next(sizes))])
        rows += stream.settled(width)
        stream.unsettled(width)
    return [row.plain.rstrip() for row in rows + stream.settled(width, final=True)]


def chance(seed, most):
    generator = random.Random(seed)
    return iter(lambda: generator.randint(1, most), None)


def test_every_kind_of_block_is_shown_and_nothing_is_dropped():
    assert "\n".join(row.plain.rstrip() for row in render(DOCUMENT, 70)) == (
        "Title\n\nA bold link (https://example.com), https://a.b and List<T>.\nNext line\n\n"
        "3. three\n   • nested\n     ls\n\n     pwd\n4. four\n\n│ quoted\n\n"
        "a     b\n───────\none   2\n\n```py\nx\n```\n\n[1]: https://source.example"
    )


@pytest.mark.parametrize("seed", range(8))
def test_the_result_does_not_depend_on_how_it_arrived(seed):
    source = DOCUMENT.replace("\n", "\r\n") if seed % 2 else DOCUMENT
    assert streamed(source, chance(seed, 30)) == [row.plain.rstrip() for row in render(DOCUMENT, 60)]


LONG = {
    "paragraph": " ".join(f"w{n}" for n in range(4000)),
    "lines": "\n".join(f"w{n}" for n in range(4000)),
    "list": "\n".join(f"- w{n}" for n in range(2000)),
    "quote": "\n".join(f"> w{n}" for n in range(2000)),
    "table": "|a|\n|-|\n" + "\n".join(f"|w{n}|" for n in range(1500)),
    "code": "```py\n" + "\n".join(f"# w{n}" for n in range(2000)) + "\n```\n**end**",
    "one line of code": "```\n" + " ".join(f"w{n}" for n in range(4000)) + "\n```\n**end**",
    "code in a list": "- a\n  ```\n" + "\n".join(f"  # w{n}" for n in range(2000)) + "\n  ```\n\n**end**",
    "blank lines": "w0" + "\n" * 9000 + "w1",
    "deep nesting": ">" * 150 + " w0",
}


@pytest.mark.parametrize("source", LONG.values(), ids=LONG)
def test_a_long_block_loses_nothing_and_is_never_rendered_whole(source, monkeypatch):
    sizes = []
    monkeypatch.setattr(streaming, "render", lambda text, width: sizes.append(len(text)) or render(text, width))
    rows = streamed(source, chance(1, 1500))
    shown = "\n".join(rows)
    assert re.findall(r"w\d+", shown) == re.findall(r"w\d+", source)
    assert (shown.count("#"), "`" in shown, "*" in shown) == (source.count("#"), False, False)
    assert max(sizes) <= 2 * MAX_OPEN_CHARS


@pytest.mark.parametrize("width", [12, 30, 60])
def test_a_table_fits_the_screen_and_loses_no_text(width):
    rows = render(f"|名前|b|c|\n|-|-|-|\n|{'界' * 30}|{'x' * 70}|z|", width)
    shown = "".join(row.plain for row in rows)
    assert (shown.count("界"), shown.count("x"), shown.count("z")) == (30, 70, 1)
    assert max(row.cell_len for row in rows) <= width


def test_emphasis_without_end_is_no_error():
    assert "w0" in "".join(row.plain for row in render("*" * 1400 + "w0" + "*" * 1400, 4000))


@pytest.mark.parametrize("seed", range(4))
def test_any_jumble_keeps_its_words(seed):
    generator = random.Random(seed)
    marks = ["\n", "\n\n", "\n```\n", "\n- ", "\n> ", "\n    ", "\n1. ", " ", " ", "**", "`", "\n# ", "\n---\n"]
    source = "".join(f"{generator.choice(marks)}w{n} " for n in range(1500))
    assert re.findall(r"w\d+", " ".join(streamed(source, chance(seed, 900), 200))) == re.findall(r"w\d+", source)
