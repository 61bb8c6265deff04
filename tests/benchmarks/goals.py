"""Race dsh against its peers, compare each result with its goal, and draw the chart. Arguments choose races."""

import json
import os
import socket
import statistics
import sys
import tempfile
from typing import NamedTuple

from rig import AGENT_PEERS, DSH, HERE, measure, program, provider, table

ROUNDS = 3
DELTAS = 20_000
STREAMS = 1000
# A route of ours: its name, its vendor's SDK, and the same protocol in pydantic-ai and in LiteLLM.
ROUTES = {
    "deepseek": ("DeepSeek", "openai_chat", "pydantic_ai:deepseek", "litellm:deepseek"),
    "chat": ("Chat Completions", "openai_chat", "pydantic_ai:chat", "litellm:openai"),
    "responses": ("Responses", "openai_responses", "pydantic_ai:responses", "litellm:responses"),
    "anthropic": ("Anthropic Messages", "anthropic", "pydantic_ai:anthropic", "litellm:anthropic"),
    "ollama": ("Ollama", "ollama", "pydantic_ai:ollama", "litellm:ollama_chat"),
}


class Goal(NamedTuple):
    what: str
    against: str
    wanted: float
    times_less: float
    best: float | None = None
    """With several adapters, `times_less` is the worst of them."""

    @property
    def figure(self):
        return " to ".join(f"{n:.{0 if n >= 20 else 1}f}" for n in (self.times_less, self.best) if n)


class Races:
    def __init__(self, url, home):
        self.url, self.home, self.goals = url, home, []
        self.env = {
            "PATH": os.environ["PATH"],
            "HOME": home,
            "DEEPSEEK_BASE_URL": url,
            "DEEPSEEK_API_KEY": "bench",
            "LITELLM_LOCAL_MODEL_COST_MAP": "True",
        }

    def ours(self, name, model, copies=1):
        return [sys.executable, HERE / "ours.py", name, self.url, model, str(copies)]

    def peer(self, name, model, copies=1):
        return [program("peers"), HERE / "peers.py", name, self.url, model, str(copies)]

    def race(self, *commands, figure="seconds"):
        """The median of each. They take turns, and must all receive an answer of the same size."""
        rounds = [[json.loads(measure(c, env=self.env).output) for c in commands] for _ in range(ROUNDS)]
        assert len({result["received"] for results in rounds for result in results}) == 1, rounds
        medians = [{key: statistics.median(r[key] for r in rs) for key in rs[0]} for rs in zip(*rounds, strict=True)]
        return [median[figure] if figure else median for median in medians]

    def deltas(self):
        yield "µs a text delta", "dsh", "dsh, ten times the answer", "Vendor's SDK", "pydantic-ai", "LiteLLM"
        model, ratios = f"text-{DELTAS}", []
        for route, (label, *peers) in ROUTES.items():
            ours, *theirs = self.race(self.ours(route, model), *(self.peer(peer, model) for peer in peers))
            (larger,) = self.race(self.ours(route, f"{model}0"))
            ratios.append([seconds / ours for seconds in theirs])
            yield label, *(f"{seconds * 1e6 / DELTAS:.1f}" for seconds in (ours, larger / 10, *theirs))
        wanted = {"its vendor's SDK": 4, "pydantic-ai": 10, "LiteLLM": 20}
        for (against, goal), each in zip(wanted.items(), zip(*ratios, strict=True), strict=True):
            self.goals.append(Goal("A delta, each adapter", against, goal, min(each), max(each)))

    def arguments(self):
        yield "ms a tool call", "dsh, 1 MB", "dsh, 10 MB", "Vendor's SDK, 1 MB"
        model = "argument-1000000"
        for route, (label, sdk, *_) in ROUTES.items():
            ours, theirs = self.race(self.ours(route, model), self.peer(sdk, model))
            (larger,) = self.race(self.ours(route, f"{model}0"))
            yield label, *(f"{seconds * 1e3:,.0f}" for seconds in (ours, larger, theirs))

    def concurrency(self):
        yield f"{STREAMS:,} streams at once", "µs a delta", "First stream done", "Last done", "Longest wait for a delta"
        model = "paced-200"
        entries = {
            "dsh, DeepSeek": self.ours("deepseek", model, STREAMS),
            "dsh, Chat Completions": self.ours("chat", model, STREAMS),
            "`openai` SDK": self.peer("openai_chat", model, STREAMS),
        }
        results = self.race(*entries.values(), figure=None)
        floor = self.race(self.ours("transport", model, STREAMS), figure=None)
        for label, result in zip([*entries, "Reading alone, with nothing parsed"], results + floor, strict=True):
            waits = (f"{result[key]:.1f} s" for key in ("first_done", "last_done", "longest_wait"))
            yield label, f"{result['seconds'] * 1e6 / (200 * STREAMS):.0f}", *waits
        *ours, theirs = (result["seconds"] for result in results)
        self.goals.append(Goal(f"{STREAMS:,} paced streams", "the openai SDK", 3, theirs / max(ours)))

    def agents(self):
        yield "One turn", "dsh", *AGENT_PEERS.values()
        for model, label, scale, goal in (
            ("steps-20", "20 tool steps, ms a step", 1e3 / 21, ("An agent step, of 20", 2)),
            ("steps-200", "200 tool steps, ms a step", 1e3 / 201, ("An agent step, of 200", 4)),
            ("text-10000", "10,000 text deltas, µs a delta", 1e6 / 10_000, None),
        ):
            ours, *peers = self.race(self.ours("agent", model), *(self.peer(name, model) for name in AGENT_PEERS))
            yield label, *(f"{seconds * scale:.1f}" for seconds in (ours, *peers))
            if goal:
                self.goals.append(Goal(goal[0], "the best Python peer", goal[1], min(peers) / ours))

    def startup(self):
        assert [name for _, name in socket.if_nameindex()] == ["lo"], "the original must have no way out"
        yield "Whole process", "CPU", "Peak memory"
        original = {**self.env, "DSH_HOME": f"{self.home}/original", "DSH_TELEMETRY_DISABLED": "1"}
        entries = {
            "`dsh run`, a short answer over HTTP": ([DSH, "run", "-m", "deepseek/text-5", "Go"], self.env),
            **{
                f"A script on {label}": (self.peer(name, "text-5", "once"), self.env)
                for name, label in AGENT_PEERS.items()
            },
            "The original's `dsh headless`": ([program("original", "dsh"), "headless", "Go"], original),
            "`dsh run -m echo`": ([DSH, "run", "-m", "echo", "Go"], self.env),
            "`dsh --help`": ([DSH, "--help"], self.env),
        }
        os.mkdir(folder := f"{self.home}/work")
        # The first round makes each one's home and caches, and is left out.
        _, *rounds = ([measure(c, env=env, cwd=folder) for c, env in entries.values()] for _ in range(ROUNDS * 2 + 2))
        assert all(b"word4" in used.output for results in rounds for used in results[:-2])
        seconds, mib = (
            [statistics.median(getattr(used, figure) for used in results) for results in zip(*rounds, strict=True)]
            for figure in ("seconds", "mib")
        )
        for label, cpu, memory in zip(entries, seconds, mib, strict=True):
            yield label, f"{cpu:.2f} s", f"{memory:.0f} MiB"
        self.goals += [
            Goal("A whole dsh run", "the best Python peer", 2, min(seconds[1:4]) / seconds[0]),
            Goal("A whole dsh run", "the original", 3, seconds[4] / seconds[0]),
            Goal("Its peak memory", "the best Python peer", 1, min(mib[1:4]) / mib[0]),
            Goal("dsh --help", "a whole dsh run", 2, seconds[0] / seconds[-1]),
        ]

    def summary(self):
        yield "What", "Against", "Goal, times less", "Measured", "Met"
        for goal in self.goals:
            met = "yes" if goal.times_less >= goal.wanted else "partly" if (goal.best or 0) >= goal.wanted else "no"
            yield goal.what, goal.against, f"{goal.wanted:g}", goal.figure, met


def main(names):
    with provider() as url, tempfile.TemporaryDirectory() as home:
        races = Races(url, home)
        tables = [
            list(getattr(races, name)())
            for name in names or ["deltas", "arguments", "concurrency", "agents", "startup"]
        ]
    table(races.summary(), words=2)
    for rows in tables:
        table(rows)
    if not names:
        from chart import draw

        draw(races.goals, HERE.parents[1] / "docs/images/performance.svg")


if __name__ == "__main__":
    main(sys.argv[1:])
