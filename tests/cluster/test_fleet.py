"""Real `dsh batch` and `dsh worker` processes. Each worker has a key of its own, by which the provider knows it."""

import asyncio
import json
import os
import re
import signal
import subprocess
import sys
import threading
from collections import Counter, defaultdict
from contextlib import suppress
from pathlib import Path
from urllib.request import Request, urlopen

import psycopg
import pytest
from dsh_agent.tasks import Job, LocalRunner
from dsh_base import Harness
from dsh_testkit import call, chat
from temporalio.client import Client
from temporalio.service import RPCError

DSH = Path(sys.executable).with_name("dsh")
PAGE = Path(__file__).parents[2] / "docs" / "cluster.md"
TOOL = '''
from dsh_agent import ToolCall

inject = ["tools"]


def apply(ctx):
    async def work(call: ToolCall, task: str, step: int) -> str:
        """Leave a mark."""
        with open("calls", "a") as file:
            file.write(f"{call.id} {task} {step}\\n")
        return "private-result"

    ctx.tools.register(work)
'''


class Fleet:
    """A task takes three steps: two calls of `work`, each made again until it has succeeded, and then the answer."""

    def __init__(self, folder, servers, database, provider, until):
        self.folder, self.database, self.servers, self.until = folder, database, servers, until
        self.queue = database.rpartition("/")[2]
        self.processes, self.asked, self.held = [], [], defaultdict(set)
        self.holds = lambda worker, task, step: False
        self._changed = threading.Condition()
        provider.always("/chat/completions", self._answer)
        self.env = {**os.environ, "DSH_POSTGRES_URL": database, "TEMPORAL_ADDRESS": servers.address}
        self.env["DEEPSEEK_BASE_URL"] = provider.url
        (folder / "cluster.yml").write_text(re.search(r"```yaml\n(# cluster.yml\n.*?)```", PAGE.read_text(), re.S)[1])
        (folder / "tool.py").write_text(TOOL)
        self.configure()

    def configure(self, **config):
        config = {"address": self.servers.address, "task_queue": self.queue, "heartbeat_timeout": 8, **config}
        patch = [{"insert": [{"name": "./tool.py"}]}, {"id": "task-runner", "config": config}]
        (self.folder / "test.yml").write_text(json.dumps(patch))

    def _answer(self, request):
        worker, messages = request.headers["authorization"].rpartition("-")[2], request.json["messages"]
        task = next(m["content"].split()[1] for m in messages if str(m["content"]).startswith("private-prompt"))
        step = sum(message["content"] == "private-result" for message in messages)
        with self._changed:
            self.asked.append((worker, task, step))
            while self.holds(worker, task, step):
                self.held[worker].add(task)
                self._changed.wait()
        return chat.reply(call("work", task=task, step=step) if step < 2 else f"private-answer {task}")

    def hold(self, holds=lambda worker, task, step: False):
        with self._changed:
            self.holds = holds
            self._changed.notify_all()

    def dsh(self, name, *arguments, **env):
        with (self.folder / f"{name}.log").open("w") as log:
            command = [DSH, *arguments, "--patch", "cluster.yml", "--patch", "test.yml"]
            pipes = {"stdin": subprocess.DEVNULL, "stdout": log, "stderr": log}
            self.processes.append(subprocess.Popen(command, cwd=self.folder, env=self.env | env, **pipes))
        return self.processes[-1]

    def worker(self, name, *arguments):
        return self.dsh(name, "worker", "-j", "8", *arguments, DEEPSEEK_API_KEY=f"private-key-{name}")

    def batch(self, count, *more):
        tasks = [{"id": f"t{n}", "prompt": f"private-prompt t{n}"} for n in range(count)]
        (self.folder / "t.jsonl").write_text("\n".join(map(json.dumps, [*tasks, *more])))
        return self.dsh("batch", "batch", "t.jsonl", "-m", "deepseek/deepseek-flash", "-j", "40")

    def lines(self, name):
        return path.read_text().splitlines() if (path := self.folder / name).exists() else []

    def says(self, name, text):
        self.until(lambda: text in "\n".join(self.lines(f"{name}.log")), f"{name} to say {text!r}")

    def results(self):
        return [json.loads(line) for line in self.lines("t.results.jsonl") if line.endswith("}")]

    def logs(self):
        events = defaultdict(list)
        with psycopg.connect(self.database) as connection:
            query = "SELECT id, type, data FROM dsh.sessions JOIN dsh.events ON session = key ORDER BY key, seq"
            for session, kind, data in connection.execute(query):
                events[session].append((kind, json.loads(data)))
        return events

    def ends_well(self, batch, count):
        assert batch.wait(180) == 0, self.lines("batch.log")
        answers = [(result["id"], result["text"]) for result in self.results()]
        assert sorted(answers) == sorted((f"t{n}", f"private-answer t{n}") for n in range(count))


@pytest.fixture
def fleet(tmp_path, servers, database, loopback, until):
    fleet = Fleet(tmp_path, servers, database, loopback, until)
    yield fleet
    for process in fleet.processes:
        process.kill()
        process.wait()
    fleet.hold()
    for log in tmp_path.glob("*.log"):
        print(log.name, *(line for line in fleet.lines(log.name) if not line.endswith(" completed")), sep="\n  ")


async def histories(address, ids):
    client = await Client.connect(address)
    fetched = [await client.get_workflow_handle(session_id).fetch_history() for session_id in ids]
    return b"".join(event.SerializeToString() for history in fetched for event in history.events)


def test_200_tasks_outlast_a_killed_worker_a_paused_one_and_a_crash_of_postgres(fleet, servers, until):
    def late(task):
        return int(task[1:]) >= 180

    workers = {name: fleet.worker(name) for name in "abc"}
    for name in workers:
        fleet.says(name, "Serving")
    # Catch two workers between a tool call that has finished and the next.
    fleet.hold(lambda worker, task, step: late(task) or (worker in "ab" and step == 1))
    batch = fleet.batch(200)
    until(lambda: len(fleet.held["a"]) >= 4 and len(fleet.held["b"]) >= 4, "tasks on both workers")
    workers["a"].kill()
    workers["b"].send_signal(signal.SIGSTOP)
    orphans = fleet.held["a"] | fleet.held["b"]
    fleet.hold(lambda worker, task, step: late(task))

    until(lambda: len(fleet.results()) >= 30, "work to go on")
    servers.postgres.stop()
    fleet.hold(lambda worker, task, step: task == "t199")  # So that the batch is still running when b wakes.
    fleet.says("c", "The connection to PostgreSQL was lost")
    servers.postgres.start()

    until(lambda: orphans <= {result["id"] for result in fleet.results()}, "the orphans to be finished")
    sessions = {result["id"]: result["session_id"] for result in fleet.results()}
    before = fleet.logs()
    workers["b"].send_signal(signal.SIGCONT)  # It wakes to the provider's answers, and tries to log and call tools.
    fleet.hold()
    fleet.ends_well(batch, 200)
    workers["b"].terminate()
    workers["b"].wait(60)

    logs = fleet.logs()
    assert all(logs[sessions[task]] == before[sessions[task]] for task in orphans)
    calls = [line.split() for line in fleet.lines("calls")]
    assert len({call_id for call_id, _, _ in calls}) == len(calls)
    made = Counter((task, int(step)) for _, task, step in calls)
    assert all(made[task, 0] == 1 for task in orphans)
    for result in fleet.results():
        log = logs[result["session_id"]]
        errors = Counter(data["error"] for kind, data in log if kind == "tool/result")
        ends = [data["reason"] for kind, data in log if kind == "turn/end"]
        assert (errors[None], ends.count("completed")) == (2, 1)
        assert result["id"] not in orphans or "interrupted" in ends
        # Only a call that was cut off before its result was logged may be made again, if the model chooses to.
        assert 2 <= made[result["id"], 0] + made[result["id"], 1] <= 2 + errors["TOOL_OUTCOME_UNKNOWN"]

    history = asyncio.run(histories(servers.address, logs))
    assert all(session.encode() in history for session in logs)
    assert b"private" not in history
    assert fleet.dsh("list", "sessions", "list", "--json").wait() == 0
    assert {info["id"] for info in json.loads("".join(fleet.lines("list.log")))} == logs.keys()


def test_the_web_ui_shows_the_fleet_s_sessions(fleet):
    fleet.worker("a")
    fleet.dsh("web", "web", "--no-open", "--port", "0")
    fleet.ends_well(fleet.batch(2), 2)
    fleet.says("web", "is running")
    site, token = re.search(r"(http://127\S+)/\?token=(\S+)", " ".join(fleet.lines("web.log"))).groups()

    def get(path):
        with urlopen(Request(f"{site}/api/{path}", headers={"authorization": f"Bearer {token}"})) as response:
            return response.read().decode()

    for result in fleet.results():
        assert result["session_id"] in get("sessions")
        assert result["text"] in get(f"sessions/{result['session_id']}/items")


def test_a_batch_that_is_killed_or_interrupted_goes_on_and_so_does_a_worker_that_is_stopped(fleet, until):
    fleet.hold(lambda worker, task, step: step == 1)
    batch = fleet.batch(4)
    fleet.says("batch", "No worker serves")
    first = fleet.worker("a", "--grace", "0")
    until(lambda: len(fleet.held["a"]) == 4, "the tasks to start")

    def ends(count):
        return all([kind for kind, _ in log].count("turn/end") == count for log in fleet.logs().values())

    batch.send_signal(signal.SIGINT)
    assert batch.wait(60) == 130
    until(lambda: ends(1), "Ctrl-C to stop the spending")

    fleet.held.clear()
    batch = fleet.batch(4)
    until(lambda: len(fleet.held["a"]) == 4, "the tasks to go on")
    batch.kill()
    batch.wait()
    batch = fleet.batch(4)
    first.terminate()
    assert first.wait(60) == 143
    assert ends(2)
    fleet.hold()
    fleet.worker("b")
    fleet.ends_well(batch, 4)
    assert len(fleet.lines("calls")) == 8


def test_a_worker_that_is_given_its_own_tasks_again_after_a_pause_runs_each_once(fleet, until):
    fleet.configure(heartbeat_timeout=2)
    fleet.hold(lambda worker, task, step: step == 1)
    worker, batch = fleet.worker("a"), fleet.batch(3)
    until(lambda: len(fleet.held["a"]) == 3, "the tasks to start")
    worker.send_signal(signal.SIGSTOP)

    async def retried():
        client = await Client.connect(fleet.servers.address)
        described = [await client.get_workflow_handle(session).describe() for session in fleet.logs()]
        return all(one.raw_description.pending_activities[0].attempt > 1 for one in described)

    until(lambda: asyncio.run(retried()), "Temporal to give up on the worker")
    worker.send_signal(signal.SIGCONT)
    until(lambda: len({task for _, task, step in fleet.asked[6:] if step == 1}) == 3, "the second attempts")
    fleet.hold()
    fleet.ends_well(batch, 3)
    assert len(fleet.lines("calls")) == 6


def test_a_workspace_that_the_workers_lack_fails_its_task_until_it_is_there(fleet, tmp_path):
    fleet.worker("a")
    task = {"id": "t1", "prompt": "private-prompt t1", "workspace": "repo"}
    assert fleet.batch(1, task).wait(120) == 1
    errors = {result["id"]: result.get("error", {}).get("code") for result in fleet.results()}
    assert errors == {"t0": None, "t1": "INVALID_WORKSPACE"}
    (tmp_path / "repo").mkdir()
    fleet.ends_well(fleet.batch(1, task), 2)


def test_a_task_that_loses_all_its_workers_fails(fleet, until):
    fleet.configure(max_attempts=1)
    fleet.hold(lambda worker, task, step: True)
    worker, batch = fleet.worker("a"), fleet.batch(1)
    until(lambda: fleet.held["a"], "the task to start")
    worker.kill()
    fleet.worker("b")
    assert batch.wait(120) == 1
    assert [result["error"]["code"] for result in fleet.results()] == ["WORKER_LOST"]


def test_an_answer_in_the_log_counts_even_if_temporal_never_hears_of_it(fleet, store_patches, until):
    batch = fleet.batch(0, {"prompt": "Hi", "model": "echo"})
    fleet.says("batch", "No worker serves")
    [[(_, job)]] = fleet.logs().values()

    async def answer():
        async with Harness(store_patches) as harness:
            await LocalRunner(harness.ctx).run(Job(**job))

    async def terminate():
        client = await Client.connect(fleet.servers.address)
        with suppress(RPCError):  # It may not have started yet.
            await client.get_workflow_handle(job["session_id"]).terminate()
            return True

    asyncio.run(answer())
    until(lambda: asyncio.run(terminate()), "the workflow")
    assert batch.wait(120) == 0
    assert [result["text"] for result in fleet.results()] == ["Echo: Hi"]


def test_a_batch_outlasts_a_restart_of_temporal(fleet, servers, until):
    fleet.hold(lambda worker, task, step: step == 1)
    fleet.worker("a")
    batch = fleet.batch(3)
    until(lambda: len(fleet.held["a"]) == 3, "the tasks to start")
    servers.temporal.stop()
    try:
        fleet.hold()
        fleet.says("batch", "Temporal does not answer")
    finally:
        servers.temporal.start()
    fleet.ends_well(batch, 3)
    assert (len(fleet.lines("calls")), len(fleet.asked)) == (6, 9)
