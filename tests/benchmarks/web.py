"""Measure `dsh web` with a real Chromium.

The server loads this file as a plugin too, for its model `paced/SHAPE-DELTAS`.
"""

import asyncio
import json
import os
import shutil
import signal
import socket
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from itertools import cycle, islice
from pathlib import Path
from urllib.request import ProxyHandler, Request, build_opener

from dsh_llm import Finish, LlmAdapter, TextDelta

DSH = Path(sys.executable).with_name("dsh")
ROUNDS = 5
SHAPES = {
    "prose": ("", ["Some ", "**bold** ", "words ", "and ", "`code`. "] * 10 + ["\n\n"]),
    "paragraph": ("", ["Some ", "plain ", "words. "]),
    "code": ("```python\n", ["total", " = ", "add(", "1, ", "2)", "\n"]),
}
LONG_SESSION = """
from dsh_base import SyncHarness
with SyncHarness() as harness:
    agent = harness.agent("echo")
    for number in range(1000):
        agent.run(f"Message **{number}**\\n\\n```python\\nprint({number})\\n```")
    print(agent.run("Last").session_id)
"""

inject = ["llm"]


class Paced(LlmAdapter):
    """Sends 1,000 deltas a second, or 50 for the shape `slow`."""

    async def stream(self, options):
        shape, count = options.model.split("-")
        (start, pieces), burst = SHAPES.get(shape, SHAPES["prose"]), 1 if shape == "slow" else 20
        yield TextDelta(0, start)
        for number, piece in enumerate(islice(cycle(pieces), int(count))):
            yield TextDelta(0, piece)
            if number % burst == 0:
                await asyncio.sleep(0.02)
        yield Finish()


def apply(ctx):
    ctx.llm.register_adapter(["paced"], Paced())


class Server:
    def __init__(self, process):
        self.pid, self.link = process.pid, process.stdout.readline().strip()
        self.url, self.token = self.link.split("/?token=")
        self.opener = build_opener(ProxyHandler({}))
        self.api("/sessions")

    def request(self, path, **body):
        data, headers = json.dumps(body).encode() if body else None, {"authorization": f"Bearer {self.token}"}
        return self.opener.open(Request(f"{self.url}/api{path}", data, headers))

    def api(self, path, **body):
        with self.request(path, **body) as response:
            return json.load(response)

    def cpu(self):
        fields = Path(f"/proc/{self.pid}/stat").read_text().rpartition(")")[2].split()
        return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

    def mib(self):
        return int(Path(f"/proc/{self.pid}/statm").read_text().split()[1]) * os.sysconf("SC_PAGE_SIZE") / 2**20


@contextmanager
def serve(*arguments):
    command = [DSH, "web", "--no-open", "--port", "0", *arguments]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL, text=True) as process:
        try:
            yield Server(process)
        finally:
            process.send_signal(signal.SIGINT)


def start_up():
    webs, runs = [], []
    for _ in range(ROUNDS):
        with serve() as server:
            webs.append(server.cpu())
        before = os.times()
        subprocess.run([DSH, "run", "-m", "echo", "Hi"], stdin=subprocess.DEVNULL, capture_output=True, check=True)
        runs.append(sum(os.times()[2:4]) - sum(before[2:4]))
    web, run = statistics.median(webs), statistics.median(runs)
    yield "CPU until the first answer", f"{web:.2f} s, {web / run:.2f} times `dsh run -m echo`"


def footprint(browser):
    with serve() as server, browser.new_context() as context:
        yield "Memory at start", f"{server.mib():.0f} MiB"
        page = context.new_page()
        page.goto(server.link)
        page.get_by_label("Model", exact=True).select_option("echo/echo-default")
        entries = page.evaluate("performance.getEntries().map((entry) => entry.transferSize ?? 0)")
        yield "The page, with all that it fetches", f"{sum(entries) / 1000:.0f} KB"
        page.locator("textarea").fill("```python\nprint(1)\n```")
        page.keyboard.press("Enter")
        page.wait_for_selector(".end")
        yield "Memory after a first turn, with a page open", f"{server.mib():.0f} MiB"

        session = subprocess.run([sys.executable, "-c", LONG_SESSION], capture_output=True, text=True, check=True)
        page.evaluate("""() => {
            window.longest = 0;
            const note = (list) => list.getEntries().forEach((task) => (longest = Math.max(longest, task.duration)));
            new PerformanceObserver(note).observe({type: "longtask"});
        }""")
        began = time.perf_counter()
        page.evaluate("(id) => (location.hash = `#/s/${id}`)", session.stdout.strip())
        page.wait_for_selector("text=print(999)")
        took, longest = time.perf_counter() - began, page.evaluate("longest")
        pause = f"{longest:.0f} ms" if longest else "under 50 ms"
        yield "Opening a session of 2,000 messages", f"{took:.2f} s; the page's longest task takes {pause}"


def crowd(server):
    def watch(_):
        session = server.api("/sessions", model="paced/slow-500")["id"]
        with server.request(f"/view?session={session}") as frames:
            server.api(f"/sessions/{session}/messages", text="Go")
            assert any(b'"reason":"completed"' in frame for frame in frames)

    began, before = time.perf_counter(), server.cpu()
    with ThreadPoolExecutor(100) as threads:
        list(threads.map(watch, range(100)))
    figures = f"{time.perf_counter() - began:.1f} s, {server.cpu() - before:.1f} s of CPU, {server.mib():.0f} MiB"
    yield "100 watched sessions at once, each a 10 s answer of 500 deltas", figures


def long_answers(browser, server):
    page = browser.new_page()
    page.goto(server.link)
    tools = page.context.new_cdp_session(page)
    tools.send("Performance.enable", {"timeDomain": "threadTicks"})

    def used():
        metrics = {metric["name"]: metric["value"] for metric in tools.send("Performance.getMetrics")["metrics"]}
        return server.cpu(), metrics["TaskDuration"]

    def stream(model):
        session = server.api("/sessions", model=f"paced/{model}")["id"]
        page.goto(f"{server.url}/#/s/{session}")
        page.wait_for_selector(".end", state="detached")
        before = used()
        server.api(f"/sessions/{session}/messages", text="Go", wait=True)
        page.wait_for_selector(".end")
        return [after - before for before, after in zip(before, used(), strict=True)]

    stream("code-100")
    for shape, label in (("prose", "Paragraphs"), ("paragraph", "One paragraph"), ("code", "One block of code")):
        small, large = stream(f"{shape}-5000"), stream(f"{shape}-20000")
        yield label, *(f"{big:.1f} s, {big / little:.1f} times" for little, big in zip(small, large, strict=True))
    page.close()


def main():
    from playwright.sync_api import sync_playwright
    from rig import table

    rows = [
        {"insert": [{"id": "paced", "name": str(Path(__file__).resolve())}]},
        {"id": "session-title", "disabled": True},
    ]
    with tempfile.TemporaryDirectory() as folder, socket.socket() as closed, sync_playwright() as playwright:
        closed.bind(("127.0.0.1", 0))  # In place of the model servers that may run on this machine.
        servers = ("OLLAMA_HOST", "VLLM_BASE_URL", "LLAMACPP_BASE_URL", "LMSTUDIO_BASE_URL")
        path = os.environ["PATH"]
        os.environ.clear()
        os.environ.update(dict.fromkeys(servers, f"http://127.0.0.1:{closed.getsockname()[1]}"), PATH=path, HOME=folder)
        os.chdir(folder)
        Path("paced.yml").write_text(json.dumps(rows))
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        with serve("--patch", "paced.yml") as server:
            table([("`dsh web`", "Measured"), *start_up(), *footprint(browser), *crowd(server)], words=2)
            table([("20,000 deltas, against 5,000", "Server CPU", "Page CPU"), *long_answers(browser, server)])


if __name__ == "__main__":
    main()
