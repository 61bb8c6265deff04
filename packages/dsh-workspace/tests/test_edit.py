import os
import random
import re

import pytest
from dsh_agent import SESSION_EVENT, Decision


@pytest.fixture
def edit(tool, files, workspace):
    async def edit(data, old, new, **more):
        files({"a": data})
        await tool("read", file_path="a")
        said = await tool("edit", file_path="a", old_string=old, new_string=new, **more)
        return said, (workspace / "a").read_bytes()

    return edit


@pytest.mark.parametrize(
    ("data", "old", "new", "result"),
    [
        (b"a\nb\nc", "a\nb", "x\ny\nz", b"x\ny\nz\nc"),
        (b"\xef\xbb\xbfa\r\nb\r\nc\r\n", "a\nb", "x\ny", b"\xef\xbb\xbfx\r\ny\r\nc\r\n"),
        (b"a\r\nb", "b", "b\nc", b"a\r\nb\r\nc"),
        (b"a\r\nb\r\n", "\nb", "", b"a\r\n"),
        (b"a\nb\r\nc\n", "b", "x\ny", b"a\nx\r\ny\r\nc\n"),
        (b"f(.*)", "(.*)", r"\1$&", rb"f\1$&"),
    ],
)
async def test_an_edit_keeps_how_the_file_was_saved(edit, data, old, new, result):
    assert await edit(data, old, new) == ("Edited a.", result)


async def test_replace_all(edit):
    assert await edit(b"x\r\nx\nx", "x", "y\nz", replace_all=True) == ("Edited 3 places in a.", b"y\r\nz\r\ny\nz\ny\nz")


@pytest.mark.parametrize(
    ("data", "old", "said"),
    [
        (b"x\ny\nx\n", "x", "more than once, first at lines 1 and 3"),
        (b"xxx", "xx", "more than once"),
        (b"x", "y", "not in the file"),
        (b"x", "", "is empty"),
        (b"x caf\xe9", "x", "binary or not UTF-8"),
        (b"x" + b" " * 9000 + b"\0", "x", "binary or not UTF-8"),
        ("x".encode("utf-16"), "x", "Read a before"),
    ],
    ids=range(7),
)
async def test_a_refused_edit_changes_nothing(edit, data, old, said):
    told, after = await edit(data, old, "new")
    assert said in told
    assert after == data


@pytest.mark.parametrize(
    ("name", "how"), [("write", {"content": "b"}), ("edit", {"old_string": "a", "new_string": "b"})]
)
async def test_a_change_needs_a_read_of_the_present_version(tool, files, workspace, name, how):
    files({"f": "a"})
    assert await tool(name, file_path="f", **how) == "Error: Read f before you change it."
    await tool("read", file_path="f")
    files({"f": "a, by the user"})
    assert "has changed since you read it" in await tool(name, file_path="f", **how)
    assert (workspace / "f").read_text() == "a, by the user"


async def test_write_makes_folders_and_counts_as_a_read(tool, workspace):
    assert await tool("write", file_path="new/deep/é.txt", content="one\n") == "Created new/deep/é.txt."
    await tool("edit", file_path="new/deep/é.txt", old_string="one", new_string="two")
    assert [(path.name, path.read_text()) for path in (workspace / "new/deep").iterdir()] == [("é.txt", "two\n")]


async def test_write_is_atomic_and_keeps_mode_endings_bom_and_links(tool, files, workspace):
    files({"run.sh": "\ufeffold\r\n"})
    (workspace / "run.sh").chmod(0o750)
    (workspace / "link").symlink_to("run.sh")
    await tool("read", file_path="link")
    with open(workspace / "run.sh", "rb") as reader:
        await tool("write", file_path="link", content="new\nlines\n")
        assert reader.read() == "\ufeffold\r\n".encode()
    assert (workspace / "run.sh").read_bytes() == "\ufeffnew\r\nlines\r\n".encode()
    assert (workspace / "run.sh").stat().st_mode & 0o777 == 0o750
    assert (workspace / "link").is_symlink()
    assert sorted(os.listdir(workspace)) == ["link", "run.sh"]


async def test_an_edit_does_not_pass_through_a_hard_link(tool, files, workspace):
    files({"../cache": "old"})  # As uv and pnpm link what they install.
    (workspace / "a").hardlink_to(workspace.parent / "cache")
    await tool("read", file_path="a")
    await tool("edit", file_path="a", old_string="old", new_string="new")
    assert [(workspace / name).read_text() for name in ("a", "../cache")] == ["new", "old"]


async def test_the_logged_diff_turns_the_old_text_into_the_new(tool, ctx):
    diffs, rng, old = [], random.Random(1), []
    ctx.on(SESSION_EVENT, lambda _, event: event.type == "tool/result" and diffs.append(event.data["meta"]["diff"]))
    for _ in range(25):
        new = old.copy()
        for _ in range(2):
            at = rng.randint(0, len(new))
            new[at : at + rng.randint(0, 2)] = rng.choices(["a\n", "b\n", "c\n"], k=rng.randint(0, 4))
        await tool("write", file_path="f", content="".join(new))
        for start, count, body in reversed(re.findall(r"@@ -(\d+),(\d+) .*\n([^@]*)", diffs[-1])):
            first, lines = int(start) - (count != "0"), body.splitlines(keepends=True)
            assert old[first : first + int(count)] == [line[1:] for line in lines if line[0] != "+"]
            old[first : first + int(count)] = [line[1:] for line in lines if line[0] != "-"]
        assert old == new


async def test_a_huge_file_against_a_long_one_is_shown_as_one_replacement(tool, files, user):
    old = [f"{number}\n" for number in range(200_000)]
    new = old[100::200]
    files({"../f": "".join(old)})  # Outside, since an approval has the whole diff and the log only its start.
    user.answers = [Decision("once")]
    await tool("read", file_path="../f", limit=1)
    await tool("write", file_path="../f", content="".join(new))
    _, _, header, *lines = user.asked[-1].subject.splitlines(keepends=True)
    assert header == "@@ -1,200000 +1,1000 @@\n"
    assert lines == [*(f"-{line}" for line in old), *(f"+{line}" for line in new)]
