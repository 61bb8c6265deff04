"""Time each workspace tool through a real OpenSSH server on loopback.

Usage: remote.py [FILES IN THE LARGE TREE]. It needs openssh-server, bubblewrap, ripgrep and ty.
"""

import asyncio
import json
import os
import runpy
import statistics
import sys
import tempfile
import time
from pathlib import Path

from cordis.loader import boot
from dsh_agent import ToolCall
from dsh_ssh.link import Link
from rig import table

Sshd = runpy.run_path(str(Path(__file__).parents[1] / "ssh/loopback_ssh.py"))["Sshd"]

CALLS = {
    "read": {"file_path": "main.py"},
    "edit": {"file_path": "main.py", "old_string": "# .", "new_string": "# .."},
    "glob": {"pattern": "main.*"},
    "grep": {"pattern": "def area"},
    "bash": {"command": "true"},
    "terminal": {"command": "true"},
    "lsp": {"operation": "definition", "file_path": "main.py", "line": 2, "symbol": "area"},
}
trips = []


def plant(root, count):
    for number in range(count):
        (folder := root / f"d{number // 200}").mkdir(parents=True, exist_ok=True)
        (folder / f"f{number}.{'txt' if number % 10 else 'py'}").write_text(f"value = {number}\n")
    (root / "main.py").write_text("def area(): ...\narea()  # .\n")


async def measure(patches, root):
    """For each tool, the median of five calls after a first, and the round trips of the last."""
    async with boot("workspace", patches=patches) as ctx:
        agent, rows = await ctx.agents.create("echo", workspace=root), {}
        for name, arguments in CALLS.items():
            times = []
            for _ in range(6):
                trips.clear()
                start = time.perf_counter()
                result = await ctx.tools.execute(ToolCall(agent, "1", name, json.dumps(arguments)))
                times.append(time.perf_counter() - start)
                assert result.error is None, result
            rows[name] = statistics.median(times[1:]) * 1000, len(trips)
        return rows


def main(large):
    call = Link.call
    Link.call = lambda *args, **kwargs: trips.append(args[1]) or call(*args, **kwargs)
    with tempfile.TemporaryDirectory() as scratch:
        home, keys = Path(scratch, "home"), Path(scratch, "sshd")
        home.mkdir()
        keys.mkdir()
        os.environ.update(HOME=str(home), DSH_HOME=f"{scratch}/dsh")
        sshd, columns = Sshd(keys), []
        try:
            for count in (100, large):
                plant(root := Path(scratch, str(count)), count)
                columns.append(asyncio.run(measure(sshd.admit(home), root)))
        finally:
            sshd.stop()
    rows = (
        (f"`{name}`", *(f"{column[name][0]:,.0f}" for column in columns), str(columns[-1][name][1])) for name in CALLS
    )
    table([("Tool", "100 files, ms", f"{large:,} files, ms", "Round trips"), *rows])


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 100_000)
