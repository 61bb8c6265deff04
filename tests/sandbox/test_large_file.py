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


async def test_a_gigabyte_of_output_leaves_its_ends_in_flat_memory(tool):
    tracemalloc.start()
    said = await tool("bash", command="echo first; yes | head -c 1000000000; echo last")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert (said[:6], said[-5:]) == ("first\n", "\nlast")
    assert "[999,960,011 bytes left out" in said
    assert peak < 20_000_000
