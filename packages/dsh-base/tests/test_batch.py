import json
import random
import shutil
from pathlib import Path

import anyio
import pytest
from dsh_agent import AgentError
from dsh_agent.tasks import Task
from dsh_base import Harness
from dsh_llm import Finish, LlmAdapter, LlmError, TextDelta, Usage, UsageChunk


class Model(LlmAdapter):
    """Answers with the prompt in capitals, or fails with the code that `fail` gives for it."""

    supports = frozenset({"system", "tools", "temperature"})

    def __init__(self):
        self.requests, self.flying, self.peak = [], 0, 0
        self.fail = lambda prompt: None
        self.gate = None

    @property
    def asked(self):
        return [request.messages[-1].text for request in self.requests]

    async def stream(self, options):
        self.requests.append(options)
        prompt = options.messages[-1].text
        self.flying += 1
        self.peak = max(self.peak, self.flying)
        try:
            await (self.gate.wait() if self.gate and prompt != "bad" else anyio.sleep(0))
        finally:
            self.flying -= 1
        if code := self.fail(prompt):
            raise LlmError("It failed.", code)
        yield TextDelta(0, prompt.upper())
        yield UsageChunk(Usage(10, 5))
        yield Finish()


@pytest.fixture
def model():
    return Model()


@pytest.fixture
async def harness(dsh_home, model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    prices = {"id": "prices", "config": {"models": {"test": {"input": 1000, "output": 2000}}}}
    async with Harness([{"id": "adapters", "disabled": True}, prices]) as harness:
        harness.ctx.llm.register_adapter(["test", "other"], model)
        yield harness


@pytest.fixture
def out(tmp_path):
    return tmp_path / "out.jsonl"


@pytest.fixture
def run(harness, tmp_path, out):
    async def run(tasks, model="test/m", **options):
        data = tasks if isinstance(tasks, bytes) else "".join(f"{json.dumps(task)}\n" for task in tasks).encode()
        (tmp_path / "tasks.jsonl").write_bytes(data)
        return await harness.batch("tasks.jsonl", model, **{"output": out, **options})

    return run


def prompts(*texts):
    return [{"prompt": text} for text in texts]


def rows(path):
    return [json.loads(line) for line in path.read_text().splitlines()]


def answers(path):
    found = rows(path)
    assert len({row["id"] for row in found}) == len(found)
    return {row["id"]: row["text"] for row in found}


async def until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.001)


async def test_each_task_gets_a_result_and_a_session(run, out, harness, tmp_path):
    tally = await run([{"prompt": "a", "id": "x", "meta": {"expected": "A"}}, {"prompt": "b", "model": "other/n"}])
    first, second = sorted(rows(out), key=lambda row: row["text"])
    assert (await harness.ctx.sessions.open(first.pop("session_id"))).transcript.answer == "A"
    assert first.pop("usage")["input_tokens"] == 10
    assert first == {
        "id": "x",
        "status": "completed",
        "text": "A",
        "model": "test/m",
        "cost": 0.02,
        "meta": {"expected": "A"},
        "version": 1,
    }
    assert (second["id"], second["model"], second["cost"]) == (2, "other/n", None)
    assert (tally.completed, tally.usage, tally.cost, tally.unpriced) == (2, Usage(20, 10), 0.02, 1)
    assert sorted(path.name for path in tmp_path.iterdir()) == ["out.jsonl", "tasks.jsonl"]


async def test_without_a_file_results_come_back_in_order(harness, model):
    def add(a: int, b: int) -> int:
        """Add."""
        return a + b

    tasks = iter(["a", {"prompt": "b", "system": "Mine"}, Task("c", id="third")])
    tally = await harness.batch(tasks, "test/m", tools=[add], system="Ours", temperature=0)
    assert [(result.id, result.text) for result in tally.results] == [(1, "A"), (2, "B"), ("third", "C")]
    sent = {(r.messages[-1].text, r.system, r.temperature, r.tools[0].name) for r in model.requests}
    assert sent == {("a", "Ours", 0, "add"), ("b", "Mine", 0, "add"), ("c", "Ours", 0, "add")}
    with pytest.raises(TypeError, match="Did you mean 'temperature'"):
        await harness.batch(["a"], "test/m", temprature=0)


async def test_only_a_task_with_a_workspace_has_tools_and_its_path_starts_at_the_file(harness, model, tmp_path):
    (tmp_path / "set" / "repo").mkdir(parents=True)
    (tmp_path / "set" / "t.jsonl").write_text('{"prompt": "a"}\n{"prompt": "b", "workspace": "repo"}\n')
    tally = await harness.batch("set/t.jsonl", "test/m", concurrency=1)
    assert not model.requests[0].tools
    assert {"read", "bash"} <= {tool.name for tool in model.requests[1].tools}
    session = await harness.ctx.sessions.open(tally.results[1].session_id)
    assert session.info.workspace == str(tmp_path.resolve() / "set" / "repo")


async def test_every_bad_line_is_named_before_anything_is_spent(run, model, out):
    lines = {
        b'{"prompt": "fine", "id": 7}': None,
        b'{"prompt": "cut': "not JSON",
        b"": None,
        b'{"promt": "a"}': "Did you mean 'prompt'",
        b'{"prompt": " "}': "'prompt' is missing or empty",
        b'{"prompt": ["a"]}': "'prompt' must be text",
        b'{"prompt": "a", "id": "7"}': "also that of line 1",
        b'{"prompt": "a", "id": true}': "'id' must be",
        b'{"prompt": "a", "model": "tset/m"}': "tset",
        b'{"prompt": "a", "workspace": "nowhere"}': "nowhere",
        b'{"prompt": "caf\xe9"}': "not UTF-8",
        b'{"prompt": "a", "prompt": "b"}': "given twice",
        b'[{"prompt": "a"}]': "A task is an object",
        b"[" * 100_000: "nested too deeply",
        b'{"prompt": "a", "meta": %b}' % (b"[" * 101 + b"]" * 101): "more than 100 deep",
    }
    with pytest.raises(AgentError) as caught:
        await run(b"\n".join(lines))
    expected = [(number, part) for number, part in enumerate(lines.values(), 1) if part]
    for said, (number, part) in zip(str(caught.value).splitlines()[:-1], expected, strict=True):
        assert said.startswith(f"tasks.jsonl:{number}: ")
        assert part in said
    assert not model.requests
    assert not out.exists()


@pytest.mark.parametrize(
    "data",
    [
        b'\xef\xbb\xbf{"prompt": "a", "id": 1}\r\n\r\n  \r\n{"prompt": "b\\u2028", "id": 2}\r\n\r\n',
        b'\r{"prompt": "a"}\r \r{"prompt": "b\xe2\x80\xa8"}',
        b'\xef\xbb\xbf{"prompt": "a", "id": 1.0, "model": null}\n\xef\xbb\xbf{"prompt": "b\\u2028", "id": NaN, "workspace": ""}',
    ],
)
async def test_a_file_as_people_save_it_gives_the_same_results(run, out, data):
    await run(data)
    assert answers(out) == {1: "A", 2: "B\u2028"}


async def test_no_more_than_the_concurrency_run_and_a_second_batch_is_refused(run, model, out):
    model.gate = anyio.Event()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(lambda: run(prompts(*"abcdefghij"), concurrency=4))
        await until(lambda: model.flying == 4)
        with pytest.raises(AgentError, match="Another batch is writing"):
            await run(prompts(*"abcdefghij"))
        model.gate.set()
    assert (model.peak, len(answers(out))) == (4, 10)


async def test_a_batch_that_is_cancelled_again_and_again_ends_with_one_result_each(run, model, out):
    tasks, chance = prompts(*(f"task {n}" for n in range(60))), random.Random(9)
    while not out.exists() or len(rows(out)) < 60:
        async with anyio.create_task_group() as group:
            enough = min(60, (len(rows(out)) if out.exists() else 0) + chance.randint(1, 9))
            group.start_soon(lambda: run(tasks))
            await until(lambda enough=enough: out.exists() and len(rows(out)) >= enough)
            group.cancel_scope.cancel()
    assert answers(out) == {n + 1: f"TASK {n}" for n in range(60)}
    assert {row["usage"]["input_tokens"] for row in rows(out)} == {10}
    assert {row["cost"] for row in rows(out)} == {0.02}


async def test_results_that_a_crash_lost_or_tore_come_back_from_the_log_for_free(run, model, out):
    await run(prompts(*"abc"))
    whole = out.read_bytes()
    first = whole.index(b"\n") + 1
    for torn in (whole[:first], whole[: first - 1], whole[: first + 3], whole[:-9], whole[:first] + b"\0" * 99):
        out.write_bytes(torn)
        await run(prompts(*"abc"))
        assert sorted(out.read_bytes().splitlines()) == sorted(whole.splitlines())
    assert len(model.requests) == 3


async def test_deleting_the_results_starts_afresh_but_moving_them_does_not(run, model, out, tmp_path):
    await run(prompts("a"))
    shutil.move(out, tmp_path / "moved.jsonl")
    await run(prompts("a", "b"), output="moved.jsonl")
    await run(prompts("a"))
    assert model.asked == ["a", "b", "a"]


async def test_tasks_may_be_reordered_added_edited_and_repeated(run, model, out):
    await run([*prompts("a", "b", "b"), {"prompt": "old", "id": "x"}])
    model.requests.clear()
    tally = await run([{"prompt": "new", "id": "x"}, *prompts("b", "c", "b", "b"), {"prompt": "a", "meta": 1}])
    assert sorted(model.asked) == ["b", "c", "new"]
    assert answers(out) == {"x": "NEW", 2: "B", 3: "C", 4: "B", 5: "B", 6: "A"}
    assert [row["meta"] for row in rows(out) if "meta" in row] == [1]
    assert answers(out.with_name("out.jsonl.old")) == {"x": "OLD"}
    assert (tally.completed, tally.earlier) == (6, 3)


async def test_a_batch_goes_on_from_results_of_version_1(run, model, out):
    """The sample is frozen. It also holds how a task's key is made, on which going on depends."""
    sample = Path(__file__).with_name("results-v1.jsonl").read_bytes()
    out.write_bytes(sample)
    tasks = [
        {"id": "x", "prompt": "数据", "system": "Be brief.", "meta": [1]},
        *prompts("twice", "twice", "bad", "new"),
    ]
    tally = await run(tasks, temperature=0.5)
    assert (model.asked, tally.earlier, tally.failed, tally.usage) == (["new"], 4, 1, Usage(40, 20))
    assert out.read_bytes().startswith(sample)
    assert list(rows(out)[-1]) == list(rows(out)[1])


async def test_results_of_a_newer_version_are_refused_untouched(run, model, out):
    out.write_text(newer := '{"id": 1, "outcome": "done", "version": 2}\n')
    with pytest.raises(AgentError, match="from a newer dsh: line 1 is in format 2"):
        await run(prompts("a"))
    assert (out.read_text(), model.requests) == (newer, [])


async def test_a_file_that_is_not_this_batch_s_results_is_left_alone(run, model, out, tmp_path):
    await run(prompts("a"))
    before = out.read_bytes()
    (tmp_path / "notes.json").write_text('{"id": 1, "mine": true}')
    for tasks, options, why in (
        (prompts("b"), {}, "results of other tasks"),
        (prompts("a"), {"model": "other/m"}, "another model"),
        (prompts("a"), {"temperature": 1}, "other settings"),
        (prompts("a"), {"output": "tasks.jsonl"}, "line 1"),
        (prompts("a"), {"output": "notes.json"}, "line 1"),
        (prompts("a"), {"output": "."}, "not a regular file"),
        (prompts("a"), {"output": "no/out.jsonl"}, "does not exist"),
    ):
        with pytest.raises(AgentError, match=why):
            await run(tasks, **options)
    assert (out.read_bytes(), (tmp_path / "notes.json").read_text()) == (before, '{"id": 1, "mine": true}')
    assert sorted(path.name for path in tmp_path.iterdir()) == ["notes.json", "out.jsonl", "tasks.jsonl"]
    assert len(model.requests) == 1


@pytest.mark.parametrize("before", [b"", b"\n", b"\xef\xbb\xbf\r\n"])
async def test_a_task_is_never_taken_for_a_torn_result(run, tmp_path, before):
    data = before + b'{"id": 1, "prompt": "a"}'
    with pytest.raises(AgentError, match="something other than a result"):
        await run(data, output="tasks.jsonl")
    assert (tmp_path / "tasks.jsonl").read_bytes() == data


async def test_the_deepest_meta_can_be_read_back(run, out):
    tasks = [{"prompt": "a", "meta": json.loads('{"a":' * 100 + "1" + "}" * 100)}]
    await run(tasks)
    assert ((await run(tasks)).earlier, rows(out)[0]["meta"]) == (1, tasks[0]["meta"])


@pytest.mark.parametrize("saved_at", [0, 1, 2])
async def test_results_do_not_vanish_when_an_editor_saves_the_file_meanwhile(run, model, out, tmp_path, saved_at):
    def save(tally, result):
        if tally.completed == saved_at:
            shutil.copy(out, tmp_path / "copy").replace(out)

    with pytest.raises(AgentError, match="was replaced"):
        await run(prompts(*"abc"), concurrency=1, progress=save)
    await run(prompts(*"abc"), concurrency=1)
    assert (answers(out), model.asked) == ({1: "A", 2: "B", 3: "C"}, ["a", "b", "c"])


async def test_a_failure_stops_no_other_task_and_stands_until_it_is_retried(run, model, out):
    model.fail = {"b": "CONTENT_FILTER"}.get
    await run(prompts(*"abc"))
    model.fail = {}.get
    tally = await run(prompts(*"abc"))
    assert (tally.completed, tally.failed, len(model.requests)) == (2, 1, 3)
    assert [row["error"] for row in rows(out) if row["status"] == "failed"] == [
        {"code": "CONTENT_FILTER", "message": "It failed."}
    ]
    await run(prompts(*"abc"), retry_failed=True)
    assert (answers(out), model.asked[3:]) == ({1: "A", 2: "B", 3: "C"}, ["b"])


async def test_a_wrong_key_halts_its_model_and_the_same_call_goes_on_once_it_is_mended(run, model, out):
    tasks = [*prompts(*(f"task {n}" for n in range(50))), {"prompt": "fine", "model": "other/m"}]
    model.fail = lambda prompt: prompt != "fine" and "AUTH"
    tally = await run(tasks, concurrency=1)
    assert (tally.completed, tally.failed, tally.left, list(tally.halted)) == (1, 10, 40, ["test/m"])
    model.fail = {}.get
    assert (await run(tasks)).completed == len(answers(out)) == 51


async def test_a_misspelt_model_halts_and_its_failures_make_way_for_the_right_one(run, model, out):
    tasks = prompts(*(f"task {n}" for n in range(30)))
    model.fail = lambda prompt: "INVALID_REQUEST"
    assert (await run(tasks, "test/typo", concurrency=1)).left == 20
    model.fail = {}.get
    assert (await run(tasks)).completed == len(answers(out)) == 30


async def test_quick_failures_halt_nothing_if_a_slower_task_succeeds(run, model):
    model.gate, model.fail = anyio.Event(), {"bad": "AUTH"}.get

    def progress(tally, result):
        if tally.failed == 10:
            model.gate.set()

    tally = await run(prompts("slow", *["bad"] * 10, *["good"] * 5), concurrency=2, progress=progress)
    assert (tally.completed, tally.failed, tally.halted) == (6, 10, {})
