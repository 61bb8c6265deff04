"""Measure dsh and its peers side by side, and print Markdown tables. Run it with `nox -s bench`."""

import argparse
import json
import os
import platform
import resource
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

HERE = Path(__file__).parent
DSH = Path(sys.executable).with_name("dsh")
SDKS = {
    "deepseek": "openai_chat",
    "chat": "openai_chat",
    "responses": "openai_responses",
    "anthropic": "anthropic",
    "ollama": "ollama",
}
SCRIPTS = ["sessions", "tools", "remote", "terminal", "web", "ecosystem", "batch"]
AGENTS = ["pydantic_ai", "openai_agents", "langgraph"]


class Bench:
    def __init__(self, peers, url, rounds, home):
        self.peer_python, self.url, self.rounds = peers / "bin" / "python", url, rounds
        self.env = {"PATH": os.environ["PATH"], "HOME": home, "DEEPSEEK_BASE_URL": url, "DEEPSEEK_API_KEY": "bench"}

    def ours(self, name, model, copies=1):
        return [sys.executable, HERE / "ours.py", name, self.url, model, str(copies)]

    def peer(self, name, model, copies=1):
        return [self.peer_python, HERE / "peers.py", name, self.url, model, str(copies)]

    def run(self, command):
        """Its output, and the CPU seconds and peak MiB of the whole process."""
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE}
        with (
            tempfile.TemporaryFile("w+") as errors,
            subprocess.Popen(command, env=self.env, stderr=errors, **pipes) as process,
        ):
            output = process.stdout.read()
            _, status, usage = os.wait4(process.pid, 0)
            errors.seek(0)
            assert status == 0, errors.read()
        return (
            output,
            usage.ru_utime + usage.ru_stime,
            usage.ru_maxrss / (1 << 20 if sys.platform == "darwin" else 1 << 10),
        )

    def race(self, *commands):
        """Median CPU seconds of each. They take turns, and must all receive an answer of the same size."""
        rounds = [[json.loads(self.run(command)[0]) for command in commands] for _ in range(self.rounds)]
        assert len({result["received"] for results in rounds for result in results}) == 1, rounds
        return [statistics.median(result["seconds"] for result in results) for results in zip(*rounds, strict=True)]


def deltas(bench):
    yield "Route", "Answer", "dsh", "Vendor's SDK", "dsh / SDK", "dsh at 10 times the size"
    for route, sdk in SDKS.items():
        for kind, size, label in (
            ("text", 20_000, "20,000 text deltas"),
            ("argument", 1_000_000, "1 MB tool argument"),
        ):
            ours, theirs = bench.race(bench.ours(route, f"{kind}-{size}"), bench.peer(sdk, f"{kind}-{size}"))
            (larger,) = bench.race(bench.ours(route, f"{kind}-{size * 10}"))
            show = (
                (lambda s: f"{s * 1e6 / 20_000:.1f} µs a delta") if kind == "text" else (lambda s: f"{s * 1e3:.1f} ms")
            )
            yield route, label, show(ours), show(theirs), f"{ours / theirs:.2f}", f"{larger / ours:.1f} times"


def concurrency(bench):
    yield "500 streams at once, 100 deltas each, 20 ms apart", "dsh", "openai SDK", "dsh / SDK"
    ours, theirs = bench.race(bench.ours("deepseek", "paced-100", 500), bench.peer("openai_chat", "paced-100", 500))
    yield "CPU a delta", f"{ours * 20:.0f} µs", f"{theirs * 20:.0f} µs", f"{ours / theirs:.2f}"


def agents(bench):
    yield "Turn", "dsh, log on", "pydantic-ai", "OpenAI Agents", "LangGraph", "dsh / best peer"
    for model, label, scale, unit in (
        ("steps-20", "20 tool steps", 1e3 / 21, "ms a step"),
        ("steps-200", "200 tool steps", 1e3 / 201, "ms a step"),
        ("text-10000", "10,000 text deltas", 1e6 / 10_000, "µs a delta"),
    ):
        ours, *peers = bench.race(bench.ours("agent", model), *(bench.peer(name, model) for name in AGENTS))
        yield (
            label,
            f"{ours * scale:.1f} {unit}",
            *(f"{peer * scale:.1f}" for peer in peers),
            f"{ours / min(peers):.2f}",
        )


def startup(bench):
    yield "Whole process", "CPU", "Peak memory"
    commands = {
        "`dsh run`, short answer": [DSH, "run", "-m", "deepseek/text-5", "Go"],
        **{f"One-shot script on {name}": bench.peer(name, "text-5", "once") for name in AGENTS},
        "`dsh run -m echo`": [DSH, "run", "-m", "echo", "Go"],
        "`dsh --help`": [DSH, "--help"],
    }
    rounds = [[bench.run(command)[1:] for command in commands.values()] for _ in range(bench.rounds * 2 + 1)]
    for label, results in zip(commands, zip(*rounds, strict=True), strict=True):
        seconds, memory = map(statistics.median, zip(*results, strict=True))
        yield label, f"{seconds:.2f} s", f"{memory:.0f} MiB"


def plugins(bench):
    yield "Chain of plugins", "CPU to mount and unmount"
    for count in (100, 1000, 10_000):
        yield f"{count:,}", f"{bench.race(bench.ours('plugins', f'chain-{count}'))[0] * 1e3:.0f} ms"


def main():
    benchmarks = {f.__name__: f for f in (deltas, concurrency, agents, startup, plugins)} | {
        name: name for name in SCRIPTS
    }
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("names", nargs="*", metavar="NAME", help=f"any of {', '.join(benchmarks)}")
    parser.add_argument("--peers", type=Path, required=True, help="the peers' virtual environment")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    chosen = [benchmarks[name] for name in arguments.names or benchmarks]
    resource.setrlimit(resource.RLIMIT_NOFILE, (4096, resource.getrlimit(resource.RLIMIT_NOFILE)[1]))
    print(f"Python {platform.python_version()} on {platform.machine()} {platform.system()}, {os.cpu_count()} cores")
    provider = subprocess.Popen([sys.executable, HERE / "provider.py"], stdout=subprocess.PIPE, text=True)
    with provider, tempfile.TemporaryDirectory() as home:
        try:
            bench = Bench(
                arguments.peers, f"http://127.0.0.1:{int(provider.stdout.readline())}", arguments.rounds, home
            )
            for benchmark in chosen:
                if benchmark in SCRIPTS:
                    peers = ["--peers", arguments.peers] if benchmark == "batch" else []
                    sys.stdout.flush()
                    subprocess.run([sys.executable, HERE / f"{benchmark}.py", *peers], check=True)
                    continue
                rows = benchmark(bench)
                header = next(rows)
                print(f"\n| {' | '.join(header)} |\n|{' --- |' * len(header)}")
                for row in rows:
                    print(f"| {' | '.join(row)} |", flush=True)
        finally:
            provider.terminate()


main()
