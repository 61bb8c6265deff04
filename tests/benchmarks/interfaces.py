"""Time each feature through Python, the command and the web API. Prints Markdown tables, and needs Linux.

A cell is the CPU milliseconds for a size of 1, and for the size in the row's or table's name. In brackets is the growth:
what that size adds to the time, over what a quarter of it adds. So 4 is linear and 16 quadratic; it is left out where a
quarter adds too little to measure. The command's time includes its start-up. Arguments choose rows by a word in their name.
"""

import functools
import gc
import json
import os
import random
import shutil
import socket
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

from dsh_base import SyncHarness
from interfaces_drivers import PATCH, SESSION, TURNS, Command, Python, Web
from interfaces_plugin import prose
from rig import HERE, provider, table

STORED_MODEL = "bench/result-2"
# With the least CPU seconds that stand out from the noise of each.
DRIVERS = {"Python": (Python, 0.01), "Command": (Command, 0.15), "Web API": (Web, 0.01)}


@dataclass
class Job:
    model: str = "deepseek/text-5"
    prompt: str = "Go"
    images: list[bytes] = field(default_factory=list)
    history: int = 0  # Turns of the stored session, and other sessions beside it.
    searched: bool = False  # Whether the search index has been built.
    window: int = 10**9
    tools: int = 0
    skills: int = 0
    rows: int = 0
    tasks: int = 0


def pictures(count):
    return [b"\x89PNG\r\n\x1a\n" + random.Random(number).randbytes(10**6) for number in range(count)]


def stored(turns, **more):
    return Job(STORED_MODEL, history=turns, **more)


# A row is its name, the drivers' method, the large size, and the job of a size. The small size is 1.
TABLES = {
    "One turn": [
        ("A prompt of {:,} paragraphs (9 MB)", "turn", 80_000, lambda n: Job(prompt=prose(n))),
        ("{} images of 1 MB", "turn", 20, lambda n: Job("anthropic/text-5", images=pictures(n))),
        ("An answer of {:,} deltas", "turn", 60_000, lambda n: Job(f"deepseek/text-{n}")),
        ("The same with `--json`", "events", 60_000, lambda n: Job(f"deepseek/text-{n}")),
        ("An answer of {:,} Markdown paragraphs", "turn", 4000, lambda n: Job(f"bench/prose-{n}")),
        ("A typed answer of {:,} records", "typed", 20_000, lambda n: Job(f"bench/json-{n}")),
        ("{} tool steps", "turn", 200, lambda n: Job(f"deepseek/steps-{n}")),
        ("{:,} calls in one step", "turn", 1000, lambda n: Job(f"bench/calls-{n}")),
        ("A tool result of {:,} paragraphs (24 MB)", "turn", 200_000, lambda n: Job(f"bench/result-{n}")),
        ("{} subagents", "turn", 100, lambda n: Job(f"bench/children-{n}")),
        ("20 steps with {:,} tools", "turn", 1000, lambda n: Job("deepseek/steps-20", tools=n)),
        ("{:,} skills", "turn", 1000, lambda n: Job(skills=n)),
    ],
    "A session of 1,200 turns, among 1,200 others": [
        ("Resume", "turn", 1200, stored),
        ("Resume and compact", "turn", 1200, lambda n: stored(n, window=100 * n + 5000)),
        (f"Resume for {TURNS} more turns", "turns", 1200, stored),
        ("Show", "show", 1200, stored),
        ("List", "list", 1200, stored),
        ("Search, the first time", "search", 1200, stored),
        ("Export as Markdown", "markdown", 1200, stored),
        ("Export as JSON lines", "jsonl", 1200, stored),
        ("Fork", "fork", 1200, stored),
        ("Trace", "trace", 1200, stored),
        ("Delete, with its index entries", "delete", 1200, lambda n: stored(n, searched=True)),
    ],
    "Other": [
        ("Start with {:,} more rows", "start", 1000, lambda n: Job(rows=n)),
        ("A batch of {} tasks", "batch", 200, lambda n: Job("deepseek/steps-1", tasks=n)),
    ],
}


def rows_of(job):
    bench = {"id": "bench", "name": str(HERE / "interfaces_plugin.py"), "config": {"spare_tools": job.tools}}
    spare = ({"id": f"spare-{n}", "name": "./spare.py"} for n in range(job.rows))
    return [{"insert": [bench, *spare]}, {"id": "compaction", "config": {"context_window": job.window}}]


@functools.cache
def home_with(turns, root):
    """A home with one long session, each turn of which calls a tool, and as many short ones."""

    async def fill(harness):
        await harness.batch(map(prose, [2] * turns), "bench/prose-2")
        agent = await harness.agent(STORED_MODEL, session=harness.ctx.sessions.create(id=SESSION))
        for _ in range(turns):
            await agent.run(prose(2))

    os.environ["DSH_HOME"] = home = tempfile.mkdtemp(dir=root)
    with SyncHarness(rows_of(Job())) as harness:
        harness.call(fill)
    return home


def lay_out(job, folder):
    """Give the job a home and a workspace in `folder`, and go there."""
    os.chdir(folder)
    if job.history:
        shutil.copytree(home_with(job.history, folder.parent), folder / "home")
    os.environ["DSH_HOME"] = str(folder / "home")
    skill = "---\nname: skill-{0}\ndescription: Use it to load shard {0}\n---\n{1}"
    files = {
        PATCH: json.dumps([*rows_of(job), {"id": "session-title", "disabled": True}], indent=1),
        "spare.py": "def apply(ctx): ...",
        "tasks.jsonl": "".join(json.dumps({"prompt": f"Task {n}"}) + "\n" for n in range(job.tasks)),
        **{f".dsh/skills/skill-{n}/SKILL.md": skill.format(n, prose(20)) for n in range(job.skills)},
        **{f"{n}.png": image for n, image in enumerate(job.images)},
    }
    for name, content in files.items():
        path = folder / "work" / name
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
    os.chdir(folder / "work")
    if job.searched:
        with Python(job) as python:
            python.start()
            python.search()


def seconds(kind, method, job, root):
    with tempfile.TemporaryDirectory(dir=root) as folder, kind(job) as driver:
        lay_out(job, Path(folder))
        if method != "start":
            driver.warm_up()
        gc.collect()
        before = driver.cpu()
        assert getattr(driver, method)(), (kind, method)
        return driver.cpu() - before


def cell(kind, noise, method, jobs, root):
    if not hasattr(kind, method):
        return ""
    small, quarter, large = (seconds(kind, method, job, root) for job in jobs)
    growth = f" ({(large - small) / (quarter - small):.1f})" if quarter - small > noise else ""
    return f"{small * 1e3:,.0f}, {large * 1e3:,.0f}{growth}"


def isolate(root, url, closed):
    """Keep out the user's keys and files, and the model servers that may run on this machine."""
    path = os.environ["PATH"]
    os.environ.clear()
    os.environ.update(PATH=path, HOME=root)
    for server in ("OLLAMA_HOST", "VLLM_BASE_URL", "LLAMACPP_BASE_URL", "LMSTUDIO_BASE_URL"):
        os.environ[server] = closed
    for vendor in ("DEEPSEEK", "ANTHROPIC"):
        os.environ.update({f"{vendor}_BASE_URL": url, f"{vendor}_API_KEY": "bench"})


def measured(title, features, root):
    yield title, *DRIVERS
    for name, method, size, job_of in features:
        if any(word in name for word in sys.argv[1:] or [""]):
            jobs = [job_of(n) for n in (1, size // 4, size)]
            yield name.format(size), *(cell(*driver, method, jobs, root) for driver in DRIVERS.values())


def main():
    with provider() as url, tempfile.TemporaryDirectory() as root, socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        isolate(root, url, f"http://127.0.0.1:{closed.getsockname()[1]}")
        for title, features in TABLES.items():
            table(measured(title, features, root))


if __name__ == "__main__":
    main()
