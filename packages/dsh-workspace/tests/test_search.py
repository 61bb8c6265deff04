import shutil

import pytest
from dsh_testkit import call

TREE = {
    "main.py": "import util\r\nprint('TODO')\r\n",
    "src/util.py": "# todo: é\nx = 1\n",
    "src/deep/app.ts": "let x = 1",
    ".github/ci.yml": "x = 1",
    ".git/config": "x = 1",
    ".gitignore": "build/\r\n*.log\r\n",
    "src/.gitignore": "!keep.log\n/local.py\n",
    "src/keep.log": "x = 1",
    "src/drop.log": "x = 1",
    "src/local.py": "x = 1",
    "build/out.py": "x = 1",
    "image.bin": b"\0x = 1",
}


@pytest.fixture(autouse=True, params=["any engine", "python"])
def tree(request, files, without):
    files(TREE)
    if request.param == "python":
        without()


@pytest.mark.parametrize(
    ("rules", "found"),
    [
        ({"n/.gitignore": "\ufeff*.c\r\n"}, "a.h"),
        ({".gitignore": "\ufeff*.c\r\n"}, "a.h"),
        ({".git/info/exclude": "\ufeff*.c\r\n"}, "a.h"),
        ({".gitignore": "*.c", "n/d/.gitignore": "\ufeff!b.c"}, "a.h d/b.c"),
        ({"n/.ignore": b"# caf\xe9\n*.c\n"}, "a.h"),
        ({"n/.gitignore": "d/ \r\n!\r\n[z-a]\n\\"}, "a.c a.h"),
        ({"n/.gitignore": "*.{c,h}\n"}, "a.c a.h d/b.c"),
        ({".gitignore": "*\n!*/\n!*.c\n"}, "a.c d/b.c"),
        ({".gitignore": "n/d/**\n!n/d/b.c\n/n/a.?"}, "d/b.c"),
        ({".gitignore": "*.c", "n/.gitignore": "!d"}, "a.h"),
        ({".ignore": "*.c", "n/.gitignore": "!a.c", "n/.rgignore": "!b.c"}, "a.h d/b.c"),
        ({".gitignore": "*.c", "n/d/.git/HEAD": ""}, "a.h d/b.c"),
    ],
    ids=[
        *("BOM", "BOM above", "BOM in exclude", "BOM and !", "Latin-1", "bad lines", "braces", "only some"),
        *("contents", "folder kept", "kinds", "inner repository"),
    ],
)
async def test_ignore_files_are_read_as_git_reads_them(tool, files, rules, found):
    files({"n/a.c": "hit", "n/a.h": "hit", "n/d/b.c": "hit", **rules})
    assert (await tool("glob", pattern="*.[ch]")).split() == [f"n/{name}" for name in found.split()]
    assert (await tool("grep", pattern="hit", path="n")).split() == [f"n/{name}:1:hit" for name in found.split()]


async def test_rules_count_from_their_own_folder_with_no_repository(tool, files, workspace):
    shutil.rmtree(workspace / ".git")
    files({"src/.gitignore": "/deep/app.ts", "src/deep/b.ts": "", "lib/a.log": "", "lib/b": ""})
    assert await tool("glob", pattern="*", path="src/deep") == "src/deep/b.ts"
    assert await tool("glob", pattern="*", path="lib") == "lib/b"


async def test_text_is_searched_however_it_was_saved(tool, files):
    text = "filler\r\n" * 10_000 + "café noir\r\n"
    files({f"t/{encoding}": text.encode(encoding) for encoding in ("latin-1", "utf-16", "utf-8-sig")})
    assert await tool("grep", pattern="^caf. noir$") == (
        "t/latin-1:10001:caf\ufffd noir\nt/utf-16:10001:café noir\nt/utf-8-sig:10001:café noir"
    )


async def test_a_workspace_inside_a_repository_keeps_its_rules(ctx, model, workspace):
    model.add(call("glob", pattern="*.log"), "Done")
    await (await ctx.agents.create("test", workspace=workspace / "src")).run("Go")
    assert model.requests[-1].messages[-1].content[0].text == "keep.log"


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        ({"pattern": "*.py"}, "main.py\nsrc/util.py"),
        ({"pattern": "**/*.py"}, "main.py\nsrc/util.py"),
        ({"pattern": "./*.py"}, "main.py"),
        ({"pattern": "src/*.{py,ts}"}, "src/util.py"),
        ({"pattern": "src/**/*.{py,ts}"}, "src/deep/app.ts\nsrc/util.py"),
        ({"pattern": "*.yml"}, ".github/ci.yml"),
        ({"pattern": "*.log", "path": "src"}, "src/keep.log"),
        ({"pattern": "*", "path": "build"}, "build/out.py"),
        ({"pattern": "*.rs"}, "No files match."),
        (
            {"pattern": "../*"},
            "Error: The arguments are not valid: a glob is relative to `path`; give the folder there.",
        ),
    ],
)
async def test_glob(tool, arguments, found):
    assert await tool("glob", **arguments) == found


@pytest.mark.parametrize(
    ("arguments", "found"),
    [
        (
            {"pattern": "x = 1"},
            ".github/ci.yml:1:x = 1\nsrc/deep/app.ts:1:let x = 1\nsrc/keep.log:1:x = 1\nsrc/util.py:2:x = 1",
        ),
        ({"pattern": "(?i)todo", "include": "*.py"}, "main.py:2:print('TODO')\nsrc/util.py:1:# todo: é"),
        ({"pattern": r"(?<=import )u"}, "main.py:1:import util"),
        ({"pattern": "util$"}, "main.py:1:import util"),
        ({"pattern": r"util\s+print"}, "No lines match."),
        ({"pattern": "^$", "path": "main.py"}, "No lines match."),
        ({"pattern": "x", "path": "src/drop.log"}, "src/drop.log:1:x = 1"),
    ],
)
async def test_grep(tool, arguments, found):
    assert await tool("grep", **arguments) == found


async def test_a_bad_pattern_is_explained(tool):
    assert "not a valid regular expression" in await tool("grep", pattern="print(")


async def test_line_numbers_hold_in_a_large_file_and_a_long_line_shows_its_match(tool, files):
    files({"big.txt": "filler\n" * 1_000_000 + "a" * 100_000 + "needle" + "b" * 5000})
    assert await tool("grep", pattern="needle") == f"big.txt:1000001:...{'a' * 200}needle{'b' * 194}..."


async def test_too_many_results_are_cut_and_say_so(tool, files):
    files({f"many/{n:03}.txt": "hit\n" for n in range(501)})
    assert (await tool("glob", pattern="many/*")).endswith(
        "499.txt\n(These are the first 500 files. Narrow the pattern or the path.)"
    )
    assert "199.txt:1:hit\n(These are the first 200 lines." in await tool("grep", pattern="hit")
