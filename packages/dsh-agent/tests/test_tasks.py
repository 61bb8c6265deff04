import asyncio
import subprocess
import sys
import time
from dataclasses import replace

import anyio
import pytest
from dsh_agent import SESSION_EVENT, AgentError, SessionStore, StoredSession, function_tool
from dsh_agent.tasks import Job, LocalRunner
from dsh_llm import Finish, FinishReason, LlmAdapter, LlmError, TextDelta, Usage
from dsh_testkit import call

JOB = Job("a", "task-a", "Go", "test/m")


def counter():
    calls = []

    async def count() -> int:
        """Count."""
        calls.append(len(calls) + 1)
        return calls[-1]

    return calls, [function_tool(count)]


async def until(condition):
    with anyio.fail_after(30):
        while not condition():
            await anyio.sleep(0.001)


async def interrupt(runner, tools, when):
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(runner.run, JOB, tools)
        await until(when)
        tasks.cancel_scope.cancel()


def test_start_up_does_not_import_it():
    code = "import dsh_agent.bundle, sys; assert 'dsh_agent.tasks' not in sys.modules"
    subprocess.run([sys.executable, "-c", code], check=True)


async def test_a_task_that_has_completed_is_not_run_again(ctx, model):
    model.add(["Done", Usage(3, 4)])
    first, second = await LocalRunner(ctx).run(JOB), await LocalRunner(ctx).run(JOB)
    assert (first.status, first.text, first.usage, first.session_id) == ("completed", "Done", Usage(3, 4), "task-a")
    assert second == first
    assert len(model.requests) == 1


async def test_an_interrupted_task_sends_the_same_request_again_and_repeats_no_tool(ctx, model):
    said = []

    async def half(options):
        yield TextDelta(0, "The ans")
        said.append(True)
        await anyio.sleep_forever()

    calls, tools = counter()
    model.add([call("count"), Usage(1, 1)], half, ["The answer", Usage(2, 2)])
    await interrupt(LocalRunner(ctx), tools, lambda: said)
    result = await LocalRunner(ctx).run(JOB, tools)
    assert (result.status, result.text, result.usage, calls) == ("completed", "The answer", Usage(3, 3), [1])
    assert model.requests[2].messages == model.requests[1].messages


async def test_a_crash_after_any_event_leads_to_the_whole_answer(ctx, model, monkeypatch):
    saved = anyio.Event()
    ctx.on(SESSION_EVENT, lambda session, event: event.type == "assistant/chunk" and saved.set())

    async def slow(options):
        yield TextDelta(0, "The ")
        await saved.wait()
        yield TextDelta(0, "answer")
        yield Finish()

    monkeypatch.setattr("dsh_agent.session.checkpoints.CHECKPOINT_SECONDS", 0.001)
    calls, tools = counter()
    model.add(call("count"), slow)
    await LocalRunner(ctx).run(JOB, tools)
    store = ctx[SessionStore]
    whole = await store.read(JOB.session_id)
    kinds = [record.type for record in whole.records]
    assert "assistant/chunk" in kinds
    answered = len(kinds) - kinds[::-1].index("assistant/message")
    for length in range(1, len(kinds) + 1):
        info = replace(whole.info, id=f"cut-{length}")
        await store.claim(info)
        await store.append(StoredSession(info, whole.records[:length], {}))
        await store.release(info.id)
        asked = len(model.requests)
        if length < answered:
            model.add("The answer")
        result = await LocalRunner(ctx).run(replace(JOB, session_id=info.id), tools)
        assert (result.status, result.text, calls) == ("completed", "The answer", [1]), kinds[:length]
        assert len(model.requests) - asked == (length < answered)
        assert [m.text for m in model.requests[-1].messages if m.text] == ["Go"]


async def test_a_failure_is_a_result_and_another_attempt_goes_on_from_it(ctx, model):
    calls, tools = counter()
    model.add(call("count"), LlmError("No.", "AUTH"), "Done")
    failed = await LocalRunner(ctx).run(JOB, tools)
    assert (failed.status, failed.error.code, failed.error.message) == ("failed", "AUTH", "No.")
    assert ((await LocalRunner(ctx).run(JOB, tools)).text, calls) == ("Done", [1])


async def test_a_task_at_a_limit_goes_on_only_when_asked_and_gives_a_whole_answer(ctx, model):
    async def cut(options):
        yield TextDelta(0, "The ans")
        yield Finish(FinishReason("max-tokens"))

    model.add(cut, "The answer")
    for _ in range(2):
        result = await LocalRunner(ctx).run(JOB)
        assert (result.status, result.error.code, result.text) == ("failed", "MAX_TOKENS", "The ans")
    assert (await LocalRunner(ctx).run(replace(JOB, past_limits=True))).text == "The answer"
    assert "again, whole" in model.requests[-1].messages[-1].text


async def test_a_task_that_cannot_start_fails_alone(ctx, tmp_path):
    runner = LocalRunner(ctx)
    assert (await runner.run(replace(JOB, workspace=str(tmp_path / "gone")))).error.code == "INVALID_WORKSPACE"
    async with ctx.sessions.create(id=JOB.session_id).writing():
        assert (await runner.run(JOB)).error.code == "SESSION_BUSY"


async def test_a_store_that_fails_is_not_the_failure_of_a_task(start, tmp_path):
    async with start({"id": "session-store", "config": {"path": str(tmp_path)}}) as ctx:
        with pytest.raises(AgentError, match="Cannot use the session log"):
            await LocalRunner(ctx).run(JOB)


class Limited(LlmAdapter):
    """Refuses the requests that `refuse` picks."""

    def __init__(self, refuse, retry_after_ms=None):
        self.refuse, self.retry_after_ms = refuse, retry_after_ms
        self.flying, self.refused, self.times = 0, 0, []

    async def stream(self, options):
        self.times.append(time.monotonic())
        if self.refuse(self, options):
            self.refused += 1
            raise LlmError("Slow down.", "RATE_LIMIT", status=429, retry_after_ms=self.retry_after_ms)
        self.flying += 1
        try:
            await until(lambda: self.refused)  # However slowly the tasks start, they reach the limit.
            await anyio.sleep(0.02)
        finally:
            self.flying -= 1
        yield TextDelta(0, "Done")
        yield Finish()


def jobs(count, model="limited/m"):
    return [Job(n, f"{model.partition('/')[0]}-{n}", f"Task {n}", model) for n in range(count)]


async def test_a_route_settles_at_what_the_provider_takes_and_no_task_fails(ctx):
    ctx.llm.register_adapter(["limited"], provider := Limited(lambda self, options: self.flying >= 5))
    results = await asyncio.gather(*map(LocalRunner(ctx).run, jobs(100)))
    assert {result.status for result in results} == {"completed"}
    assert 0 < provider.refused < 200  # Each by itself, they would be refused some 500 times, and most would fail.


async def test_retry_after_holds_back_the_other_tasks_of_that_route_only(ctx, model):
    ctx.llm.register_adapter(["limited"], provider := Limited(lambda self, options: len(self.times) == 1, 60_000))
    model.add("Done")
    runner, (first, second) = LocalRunner(ctx), jobs(2)
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(runner.run, first)
        await until(lambda: provider.refused)
        asking = []
        ctx.on(SESSION_EVENT, lambda session, event: event.type == "request/header" and asking.append(session.id))
        tasks.start_soon(runner.run, second)
        await until(lambda: asking)
        assert (await runner.run(JOB)).text == "Done"
        tasks.cancel_scope.cancel()
    assert len(provider.times) == 1


async def test_a_request_that_is_always_refused_fails_in_the_end_and_alone(start):
    async with start({"id": "llm", "config": {"retry": {"max_retries": 2, "initial_delay": 0.001}}}) as ctx:
        provider = Limited(lambda self, options: options.messages[0].text == "Task 0")
        ctx.llm.register_adapter(["limited"], provider)
        results = await asyncio.gather(*map(LocalRunner(ctx).run, jobs(4)))
    assert [result.error and result.error.code for result in results] == ["RATE_LIMIT", None, None, None]
    assert provider.refused == 9
