"""Time each workspace tool on a small tree and on 100,000 files, and grep beside ripgrep."""

import os
import shutil
import statistics
import subprocess
import tempfile
import time
from pathlib import Path

import anyio
from cordis.loader import boot
from dsh_agent import APPROVAL, SESSION_EVENT, Decision
from dsh_testkit import ScriptedAdapter, call
from rig import table

SIZES = (100, 100_000)
ROUNDS = 5
SOURCE = "".join(f"def function_{n}(value):\n    return value + {n}\n" for n in range(25))
CALLS = {
    "`read`": lambda n: call("read", file_path="main.py"),
    "`write`": lambda n: call("write", file_path=f"new/{n}.txt", content=SOURCE),
    "`edit`": lambda n: call("edit", file_path="main.py", old_string=f"needle = {n}", new_string=f"needle = {n + 1}"),
    "`glob`": lambda n: call("glob", pattern="main.*"),
    "`grep`": lambda n: call("grep", pattern=r"needle = \d+"),
    "`bash`, sandboxed": lambda n: call("bash", command="true"),
}


def plant(root, size):
    """The files of a folder are hard links, which are far quicker to make."""
    for n in range(size - 1):
        folder = root / f"package{n // 2500}" / f"module{n // 50}"
        if n % 50 == 0:
            folder.mkdir(parents=True)
            (first := folder / f"file{n}.py").write_text(SOURCE)
        else:
            os.link(first, folder / f"file{n}.py")
    (root / "main.py").write_text(f"{SOURCE}needle = 0\n")
    (root / ".gitignore").write_text("*.log\nbuild/\n")


async def time_tools(root, calls, patches=()):
    """From the logged call to the logged result."""
    stamps, times = {}, {}

    def stamp(session, event):
        stamps[event.type] = time.perf_counter()

    async with boot("workspace", patches=patches) as ctx:
        ctx.llm.register_adapter(["bench"], model := ScriptedAdapter())
        ctx.on(SESSION_EVENT, stamp)
        if patches:
            ctx.on(APPROVAL, lambda agent, approval: Decision("session"))
        agent = await ctx.agents.create("bench", workspace=root)
        for name, make in calls.items():
            samples = []
            for n in range(ROUNDS):
                model.add(asked := make(n), "Done")
                await agent.run("Go")
                blocks = [block for message in model.requests[-1].messages for block in message.content]
                assert not next(b for b in blocks if getattr(b, "tool_call_id", None) == asked.id).is_error, name
                samples.append(stamps["tool/result"] - stamps["tool/call"])
            times[name] = statistics.median(samples)
    return times


def time_ripgrep(root):
    samples = []
    for _ in range(ROUNDS):
        start = time.perf_counter()
        subprocess.run(
            ["rg", "-n", "--hidden", "--no-require-git", r"needle = \d+", root], capture_output=True, check=True
        )
        samples.append(time.perf_counter() - start)
    return statistics.median(samples)


def measure(scratch, size):
    root, path = Path(scratch, str(size)), os.environ["PATH"]
    plant(root, size)
    times = anyio.run(time_tools, root, CALLS)
    times["ripgrep itself"] = time_ripgrep(root)
    bare = {f"{name}, no ripgrep": CALLS[name] for name in ("`glob`", "`grep`")}
    bare["`bash`, no sandbox"] = CALLS["`bash`, sandboxed"]
    os.environ["PATH"] = str(Path(scratch, "bin"))
    try:
        return times | anyio.run(time_tools, root, bare, [{"id": "sandbox", "disabled": True}])
    finally:
        os.environ["PATH"] = path


def main():
    with tempfile.TemporaryDirectory() as scratch:
        os.environ["DSH_HOME"] = str(Path(scratch, "home"))
        Path(scratch, "bin").mkdir()
        Path(scratch, "bin/bash").symlink_to(shutil.which("bash"))
        columns = [measure(scratch, size) for size in SIZES]
    rows = ((name, *(f"{column[name] * 1000:,.1f}" for column in columns)) for name in columns[0])
    table([("Median ms a call", *(f"{size:,} files" for size in SIZES)), *rows])


if __name__ == "__main__":
    main()
