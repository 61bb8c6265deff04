"""What a batch's task costs the workers, PostgreSQL and Temporal. It needs micromamba."""

import json
import os
import runpy
import subprocess
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import psycopg
from batch import ANSWER, MODEL, PRICES
from dsh_base import SyncHarness
from rig import DSH, HERE, provider, table


def cpu_seconds(pid):
    """Of a process and its children, living or not. It needs Linux."""
    try:
        ticks = sum(map(int, Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[11:15]))
        children = Path(f"/proc/{pid}/task/{pid}/children").read_text().split()
    except FileNotFoundError:
        return 0
    return ticks / os.sysconf("SC_CLK_TCK") + sum(map(cpu_seconds, children))


def cluster(url, count=1000, workers=3):
    serving = runpy.run_path(str(HERE.parent / "cluster" / "servers.py"))["serving"]
    with serving() as servers, tempfile.TemporaryDirectory() as home, ExitStack() as stack:
        os.environ["DSH_HOME"], database, patch = home, servers.database(), Path(home, "cluster.yml")
        Path(home, "tool.py").write_text(
            f"import sys\nsys.path.append({str(HERE)!r})\nfrom timing import add\n"
            "inject = ['tools']\ndef apply(ctx):\n    ctx.tools.register(add)\n"
        )
        rows = [
            {"name": "session-postgres", "config": {"url": database}},
            {"name": "task-runner-temporal", "config": {"address": servers.address}},
            {"name": "./tool.py"},
        ]
        route = {"id": "llm-deepseek", "config": {"base_url": url, "api_key": "bench"}}
        patch.write_text(json.dumps([{"id": "session-store", "disabled": True}, {"insert": rows}, route, PRICES]))
        parts = {"Workers": [], "`dsh batch`": [os.getpid()]}
        for _ in range(workers):
            command = [DSH, "worker", "-j", "50", "--patch", patch]
            worker = stack.enter_context(subprocess.Popen(command, stderr=subprocess.DEVNULL))
            stack.callback(worker.terminate)
            parts["Workers"].append(worker.pid)
        parts |= {"PostgreSQL": [servers.postgres.process.pid], "Temporal": [servers.temporal.process.pid]}
        harness = stack.enter_context(SyncHarness([patch]))
        connection = stack.enter_context(psycopg.connect(database, autocommit=True))

        def run(count):
            tasks = (f"Go {n}" for n in range(count))
            tally = harness.call(lambda harness: harness.batch(tasks, f"deepseek/{MODEL}", concurrency=150))
            assert [result.text for result in tally.results] == [ANSWER] * count
            used = {name: sum(map(cpu_seconds, pids)) for name, pids in parts.items()}
            stored = (
                "SELECT pg_snapshot_xmax(pg_current_snapshot())::text::bigint, pg_database_size(current_database())"
            )
            return time.monotonic(), used | {"`dsh batch`": time.process_time()}, connection.execute(stored).fetchone()

        (start, before, was), (end, after, now) = run(150), run(count)
    yield f"{count:,} tasks, {workers} workers, concurrency 150", "For each task"
    for name in parts:
        yield f"CPU of {name.replace('Workers', 'the workers')}", f"{(after[name] - before[name]) * 1e3 / count:.1f} ms"
    yield "Commits in PostgreSQL", f"{(now[0] - was[0]) / count:.1f}"
    yield "Growth of the database", f"{(now[1] - was[1]) / count / 1000:.1f} kB"
    yield (
        "Wall time, all on one machine",
        f"{(end - start) * 1e3 / count:.0f} ms, or {count / (end - start):.0f} tasks a second",
    )


with provider() as url:
    table(cluster(url))
