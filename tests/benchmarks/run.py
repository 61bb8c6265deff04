"""Run the benchmarks, and write their tables into the docs. Use it through `nox -s bench`.

A benchmark is a script that prints Markdown tables. Each goes, in order, under a `<!-- bench NAME -->` line of a page.
"""

import argparse
import os
import re
import resource
import subprocess
import sys
from pathlib import Path

from rig import HERE

DOCS = HERE.parents[1] / "docs"
NAMES = [
    "machine",
    "goals",
    "interfaces",
    "sessions",
    "plugins",
    "terminal",
    "web",
    "ecosystem",
    "tools",
    "remote",
    "batch",
    "cluster",
]
WITH_PEERS = {"goals", "ecosystem", "batch"}
LOOPBACK_ONLY = ["bwrap", "--dev-bind", "/", "/", "--unshare-net", "--die-with-parent"]
TABLE = r"(?:\|.*\n)+"


def run(name):
    command = [*(LOOPBACK_ONLY if name in WITH_PEERS else ()), sys.executable, HERE / f"{name}.py"]
    lines = []
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        for line in process.stdout:
            print(line, end="", flush=True)
            lines.append(line)
    return None if process.returncode else re.findall(TABLE, "".join(lines))


def write(name, tables):
    mark = f"<!-- bench {name} -->\n"
    (page,) = (page for page in DOCS.glob("*.md") if mark in page.read_text())
    first, *places = re.split(f"{mark}(?:\n{TABLE})?", page.read_text())
    page.write_text(first + "".join(f"{mark}\n{table}{rest}" for table, rest in zip(tables, places, strict=True)))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(NAMES)}; all by default")
    parser.add_argument("--peers", type=Path, required=True, help="the peers' virtual environment")
    parser.add_argument("--original", type=Path, required=True, help="that of deepseek-harness-sdk")
    arguments = parser.parse_args()
    if unknown := set(arguments.names) - set(NAMES):
        parser.error(f"there is no benchmark {', '.join(unknown)}; choose from {', '.join(NAMES)}")
    os.environ.update(BENCH_PEERS=str(arguments.peers.resolve()), BENCH_ORIGINAL=str(arguments.original.resolve()))
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    failed = []
    for name in arguments.names or NAMES:
        if tables := run(name):
            write(name, tables)
        else:
            failed.append(name)
    sys.exit(f"These failed: {', '.join(failed)}." if failed else 0)


main()
