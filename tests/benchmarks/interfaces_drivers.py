"""Each feature as Python, the command and the web API offer it.

A driver is a context manager for one job, and `cpu()` is the CPU time that dsh has used. A feature is a method, which
returns what the user gets; an interface that lacks the feature lacks the method.
"""

import base64
import resource
import subprocess
import time
from contextlib import ExitStack
from pathlib import Path

import httpx
from dsh_agent import to_jsonl, to_markdown
from dsh_base import SyncHarness
from dsh_llm import ImageBlock
from pydantic import BaseModel
from rig import DSH

PATCH = "patch.yml"
SESSION = "long"
WORDS = "shard 数据库"
TURNS = 30
WARM_UP = {"deepseek": "deepseek/steps-1", "anthropic": "anthropic/text-1", "bench": "bench/result-1"}


class Town(BaseModel):
    name: str
    people: int


class Towns(BaseModel):
    records: list[Town]


class Driver(ExitStack):
    def __init__(self, job):
        super().__init__()
        self.job, self.first_model = job, WARM_UP[job.model.partition("/")[0]]

    def warm_up(self):
        """Load what a long-lived process loads only once."""


class Python(Driver):
    cpu = staticmethod(time.process_time)

    def start(self):
        self.harness = self.enter_context(SyncHarness([PATCH]))
        return self.harness

    def warm_up(self):
        self.start()
        self.harness.agent(self.first_model, workspace=".").run("Go")

    def turn(self, output=None, turns=1):
        agent = self.harness.agent(self.job.model, workspace=".", session=SESSION if self.job.history else None)
        images = [ImageBlock(image, "image/png") for image in self.job.images]
        return all(agent.run(self.job.prompt, *images, output=output).text for _ in range(turns))

    def turns(self):
        return self.turn(turns=TURNS)

    def typed(self):
        return self.turn(Towns)

    def batch(self):
        tally = self.harness.call(lambda harness: harness.batch("tasks.jsonl", self.job.model, output="results.jsonl"))
        return tally.completed == self.job.tasks

    def _sessions(self, method, *arguments):
        return self.harness.call(lambda harness: getattr(harness.ctx.sessions, method)(*arguments))

    def show(self):
        return self._sessions("open", SESSION).transcript.messages

    def list(self):
        return self._sessions("list")

    def search(self):
        return self._sessions("search", WORDS)

    def markdown(self):
        return "".join(to_markdown(self._sessions("read", SESSION)))

    def jsonl(self):
        return "".join(to_jsonl(self._sessions("read", SESSION)))

    def fork(self):
        return self._sessions("fork", SESSION)

    def delete(self):
        return self._sessions("delete", SESSION) is None


class Command(Driver):
    def cpu(self):
        return sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])

    def _dsh(self, *arguments, stdin=""):
        done = subprocess.run([DSH, *arguments, "--patch", PATCH], input=stdin.encode(), capture_output=True)
        assert done.returncode == 0, done.stderr.decode()
        return done.stdout + done.stderr

    def start(self):
        return self._dsh("plugins")

    def turn(self, *options):
        options += tuple(f"--attach={path}" for path in Path().glob("*.png"))
        options += ("--session", SESSION) if self.job.history else ()
        return self._dsh("run", "-m", self.job.model, *options, stdin=self.job.prompt)

    def events(self):
        return self.turn("--json")

    def batch(self):
        return self._dsh("batch", "tasks.jsonl", "-m", self.job.model)

    def show(self):
        return self._dsh("sessions", "show", SESSION)

    def list(self):
        return self._dsh("sessions", "list", "--json")

    def search(self):
        return self._dsh("sessions", "search", WORDS)

    def markdown(self):
        return self._dsh("sessions", "export", SESSION)

    def jsonl(self):
        return self._dsh("sessions", "export", SESSION, "--format", "jsonl")

    def fork(self):
        return self._dsh("sessions", "fork", SESSION)

    def delete(self):
        return self._dsh("sessions", "delete", SESSION) is not None


class Web(Driver):
    server = None

    def cpu(self):
        # Linux's id for another process's CPU clock, which is finer than the ticks in /proc.
        return time.clock_gettime(~self.server.pid << 3 | 2) if self.server else 0

    def start(self):
        command = [DSH, "web", "--no-open", "--port", "0", "--patch", PATCH]
        self.server = self.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL))
        self.callback(self.server.terminate)
        url, token = self.server.stdout.readline().decode().strip().split("/?token=")
        headers = {"authorization": f"Bearer {token}"}
        client = httpx.Client(base_url=f"{url}/api", headers=headers, timeout=300, trust_env=False)
        self.client = self.enter_context(client)
        return self._api("GET", "/plugins")

    def warm_up(self):
        self.start()
        self._send(self._new(self.first_model), text="Go")

    def _api(self, method, path, **body):
        response = self.client.request(method, path, json=body or None)
        assert response.is_success, response.text
        return response

    def _new(self, model):
        return self._api("POST", "/sessions", model=model).json()["id"]

    def _send(self, session, **message):
        """A turn, and then the HTML that a page would show of it."""
        turn = self._api("POST", f"/sessions/{session}/messages", **message, wait=True).json()
        assert turn["reason"] == "completed", turn
        return self._api("GET", f"/sessions/{session}/items")

    def turn(self):
        images = [base64.b64encode(image).decode() for image in self.job.images]
        session = SESSION if self.job.history else self._new(self.job.model)
        return self._send(session, text=self.job.prompt, images=images)

    def turns(self):
        return all(self.turn() for _ in range(TURNS))

    def show(self):
        return self._api("GET", f"/sessions/{SESSION}/items").json()

    def list(self):
        return self._api("GET", "/sessions").json()

    def search(self):
        return self._api("GET", f"/sessions?q={WORDS}").json()

    def markdown(self):
        return self._api("GET", f"/sessions/{SESSION}/export").text

    def jsonl(self):
        return self._api("GET", f"/sessions/{SESSION}/export?format=jsonl").text

    def fork(self):
        return self._api("POST", f"/sessions/{SESSION}/fork", turns=None)

    def trace(self):
        return self._api("GET", f"/sessions/{SESSION}/trace").json()

    def delete(self):
        return self._api("DELETE", f"/sessions/{SESSION}")
