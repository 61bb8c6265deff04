"""What the benchmarks share: the loopback provider, a measured process, and Markdown tables."""

import os
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from typing import NamedTuple

HERE = Path(__file__).resolve().parent
DSH = Path(sys.executable).with_name("dsh")
AGENT_PEERS = {"pydantic_ai": "pydantic-ai", "openai_agents": "OpenAI Agents", "langgraph": "LangGraph"}


def program(environment, name="python"):
    """A program of the virtual environment `peers` or `original`, which run.py names."""
    return Path(os.environ[f"BENCH_{environment.upper()}"], "bin", name)


@contextmanager
def provider():
    """Run provider.py, and give its URL."""
    with subprocess.Popen([sys.executable, HERE / "provider.py"], stdout=subprocess.PIPE, text=True) as process:
        try:
            yield f"http://127.0.0.1:{int(process.stdout.readline())}"
        finally:
            process.terminate()


class Used(NamedTuple):
    output: bytes
    seconds: float
    mib: float


def measure(command, **options):
    """Its output, and the CPU time and peak memory of the whole process."""
    with (
        tempfile.TemporaryFile("w+") as errors,
        subprocess.Popen(
            command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, stderr=errors, **options
        ) as process,
    ):
        output = process.stdout.read()
        _, status, usage = os.wait4(process.pid, 0)
        errors.seek(0)
        assert status == 0, errors.read()
    return Used(output, usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024)


def table(rows, words=1):
    """The first row is the heading. The first `words` columns are text, and the rest are figures."""
    for number, row in enumerate(rows):
        print("|", " | ".join(row), "|", flush=True)
        if number == 0:
            print("|", " | ".join("---" if column < words else "--:" for column in range(len(row))), "|")
    print()
