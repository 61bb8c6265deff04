import asyncio
import gc
import os
import tracemalloc

import anyio
import pytest
from cordis import ConfigError, Emit, State
from cordis.loader import RELOAD_FAILED, RELOADED, boot

GREETER = """
from cordis import PluginConfig

class Config(PluginConfig):
    word: str

def apply(ctx, config):
    if config.word == "boom":
        raise ValueError("boom")
    ctx.provide("greeting", config.word + "!")
"""
ROWS = """
- insert:
    - {id: greeter, name: ./greeter.py, config: {word: %s}}
    - {id: user, name: ./idle.py, inject: [greeting]}
    - {id: bystander, name: ./idle.py}
"""


@pytest.fixture
def patch(write):
    write("greeter.py", GREETER)
    write("idle.py", "def apply(ctx): pass")
    return write("p.yml", ROWS % "hi")


def fibers(ctx):
    return {id: entry.fiber for id, entry in ctx.loader.entries.items()}


async def test_only_changed_rows_restart(patch):
    async with boot(patches=[patch]) as ctx:
        before = fibers(ctx)
        patch.write_text("# A comment moves every line.\n" + ROWS % "hi")
        assert await ctx.loader.reload() == []
        patch.write_text(ROWS % "hello")
        assert await ctx.loader.reload() == ["greeter"]
        after = fibers(ctx)
        assert (ctx.greeting, after["user"].state, after["bystander"]) == ("hello!", State.ACTIVE, before["bystander"])
        assert after["greeter"].plugin.apply is before["greeter"].plugin.apply


async def test_rows_come_go_and_can_be_renamed(patch):
    async with boot(patches=[patch]) as ctx:
        bystander = fibers(ctx)["bystander"]
        patch.write_text((ROWS % "hi").replace("id: greeter", "id: host") + "- {id: bystander, disabled: true}")
        assert await ctx.loader.reload() == ["bystander", "greeter", "host"]
        assert (ctx.greeting, bystander.state) == ("hi!", State.DISPOSED)


@pytest.mark.parametrize(
    ("file", "text", "reason", "undisturbed"),
    [
        ("p.yml", "- insert: [", "Not valid YAML", True),
        ("p.yml", ROWS.replace("word", "wrod") % "x", "Did you mean 'word'", True),
        ("greeter.py", "def apply(ctx:", "SyntaxError", True),
        ("greeter.py", None, "No such file", True),
        ("p.yml", None, "Cannot read this file", True),
        ("p.yml", ROWS % "boom", "ValueError: boom", False),
        ("p.yml", ROWS % "hi" + "- {id: greeter, disabled: true}", "needs the service 'greeting'", False),
    ],
)
async def test_a_bad_edit_says_why_and_leaves_the_old_tree(patch, write, file, text, reason, undisturbed):
    async with boot(patches=[patch]) as ctx:
        before = fibers(ctx)
        (patch.parent / file).unlink() if text is None else write(file, text)
        with pytest.raises(ConfigError, match=reason):
            await ctx.loader.reload()
        assert (ctx.greeting, {fiber.state for fiber in fibers(ctx).values()}) == ("hi!", {State.ACTIVE})
        assert (fibers(ctx) == before) is undisturbed
        write("greeter.py", GREETER), write("p.yml", ROWS % "mended")
        await ctx.loader.reload()
        assert ctx.greeting == "mended!"


async def test_watching_follows_edits_replacements_and_files_that_appear(patch, write, tmp_path, caplog):
    async with boot(home=tmp_path / "new" / "home", patches=[patch], watch=True) as ctx:
        news = asyncio.Queue()
        ctx.on(RELOADED, news.put_nowait)
        ctx.on(RELOAD_FAILED, lambda error: news.put_nowait(str(error)))
        with anyio.fail_after(30):
            write("greeter.py", GREETER.replace("!", "?"))
            assert (await news.get(), ctx.greeting) == (["greeter"], "hi?")
            write("p.tmp", ROWS % "saved").replace(patch)
            assert (await news.get(), ctx.greeting) == (["greeter"], "saved?")
            home_patch = write("new/home/cordis.patch.yml", "- insert: [{id: late, name: ./late.py}]")
            assert "late.py: No such file" in await news.get()
            write("new/home/late.py", "def apply(ctx): pass")
            assert await news.get() == ["late"]
            home_patch.unlink()
            assert await news.get() == ["late"]
    assert caplog.text.count("The edit was not applied.") == 1


SERVER = """
import anyio
from cordis import Emit, PluginConfig

class Config(PluginConfig):
    pass

async def apply(ctx, config):
    async with await anyio.create_tcp_listener(local_host="127.0.0.1"):
        ctx.on(Emit("roll-call"), lambda present: present.append(%d))
        ctx.spawn(anyio.sleep_forever)
        yield
"""


async def test_a_thousand_reloads_leak_no_task_socket_listener_or_memory(write):
    source = write("server.py", SERVER % 0)

    async def reload(versions):
        for version in versions:
            source.write_text(SERVER % version if version % 10 != 5 else "def apply(ctx): 1 / 0")
            try:
                await ctx.loader.reload()
            except ConfigError:
                assert version % 10 == 5
        await anyio.wait_all_tasks_blocked()
        gc.collect()
        return len(asyncio.all_tasks()), len(os.listdir("/dev/fd")), tracemalloc.get_traced_memory()[0]

    async with boot(patches=[{"insert": [{"name": str(source)}]}]) as ctx:
        tasks, files, _ = await reload(range(1, 801))
        tracemalloc.start()  # It slows Python down, so it measures only the end.
        try:
            early, late = await reload(range(801, 901)), await reload(range(901, 1101))
        finally:
            tracemalloc.stop()
        present = []
        ctx.emit(Emit("roll-call"), present)
    assert (present, late[:2]) == ([1100], (tasks, files))
    assert late[2] - early[2] < 40_000  # One leaked module is over 10 KB.
