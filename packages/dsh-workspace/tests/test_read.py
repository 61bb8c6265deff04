import os
import tracemalloc

import pytest


@pytest.mark.parametrize("data", ["één\n\nthree\n".encode(), "één\r\n\r\nthree".encode("utf-8-sig")])
async def test_lines_are_numbered_however_the_file_was_saved(tool, files, data):
    files({"a.txt": data})
    assert await tool("read", file_path="a.txt") == "1\téén\n2\t\n3\tthree"


async def test_a_long_file_comes_in_pages(tool, files):
    files({"a.txt": "".join(f"line {n}\n" for n in range(1, 300_001))})
    assert (await tool("read", file_path="a.txt")).endswith(
        "2000\tline 2000\n(There is more: read on with offset=2001.)"
    )
    page = await tool("read", file_path="a.txt", offset=95_000, limit=2000)  # Across a block boundary.
    assert page.split("\n")[:-1] == [f"{n}\tline {n}" for n in range(95_000, 97_000)]
    assert await tool("read", file_path="a.txt", offset=300_000) == "300000\tline 300000"
    assert await tool("read", file_path="a.txt", offset=300_001) == "Error: The file has fewer than 300001 lines."


async def test_a_huge_line_is_cut_in_flat_memory(tool, files):
    files({"a.txt": "x" * 40_000_000 + "\nnext"})
    tracemalloc.start()
    text = await tool("read", file_path="a.txt")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text == f"1\t{'x' * 2000}... (line cut at 2000 characters)\n2\tnext"
    assert peak < 15_000_000


@pytest.mark.parametrize(
    ("path", "said"),
    [
        ("empty", "(The file is empty.)"),
        ("binary", "Error: The file is binary"),
        ("gone", "Error: gone does not exist."),
        (".", "Error: . is a folder."),
        ("pipe", "Error: pipe is not a regular file"),
        ("a\0b", "Error: The arguments are not valid"),
    ],
)
async def test_what_cannot_be_read_is_explained(tool, files, workspace, path, said):
    files({"empty": "", "binary": b"\x89PNG\0"})
    os.mkfifo(workspace / "pipe")
    assert (await tool("read", file_path=path)).startswith(said)


async def test_an_image_is_shown_whatever_its_name(tool, files):
    files({"shot.dat": (png := b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR"), "big.png": png + bytes(4_000_000)})
    image = await tool("read", file_path="shot.dat")
    assert (image.data, image.media_type) == (png, "image/png")
    assert "Make a smaller copy" in await tool("read", file_path="big.png")


async def test_a_page_is_bounded_in_bytes(tool, files):
    files({"a.txt": ("語" * 100 + "\n") * 1000})
    assert 40_000 < len((await tool("read", file_path="a.txt")).encode()) < 50_000
