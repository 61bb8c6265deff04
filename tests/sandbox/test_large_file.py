import tracemalloc


async def test_reading_to_the_end_of_a_gigabyte_leaves_memory_flat(tool, workspace):
    with open(workspace / "big", "wb") as file:
        file.write(b"x" * 10_000)
        file.seek(1_000_000_000)  # A hole, which costs no disk.
        file.write(b"\nlast")
    tracemalloc.start()
    text = await tool("read", file_path="big", offset=2)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert text == "2\tlast"
    assert peak < 15_000_000
