"""The SDK's real exporters, against a collector on loopback that decodes OTLP."""

import json
import math
import subprocess
import sys
from contextlib import asynccontextmanager

import anyio
import pytest
from cordis.loader import Loader, boot
from dsh_agent import TurnStoppedError, function_tool
from dsh_llm import LlmError, TextDelta, Usage
from dsh_testkit import Response, ScriptedAdapter, call
from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest


def attributes(holder):
    def plain(value):
        found = getattr(value, value.WhichOneof("value"))
        return list(map(plain, found.values)) if value.HasField("array_value") else found

    return {pair.key: plain(pair.value) for pair in holder.attributes}


class Collector:
    def __init__(self, server):
        self.server = server
        for path in ("/v1/traces", "/v1/metrics"):
            server.always(path, Response(headers={"content-type": "application/x-protobuf"}))

    def batches(self, kind, shape):
        sent = [shape.FromString(request.body) for request in self.server.requests if request.path.endswith(kind)]
        return [batch for message in sent for batch in message.ListFields()[0][1]]

    def spans(self, prefix=""):
        batches = self.batches("traces", ExportTraceServiceRequest)
        found = [span for batch in batches for scope in batch.scope_spans for span in scope.spans]
        return [span for span in found if span.name.startswith(prefix)]

    def points(self, name):
        (scope,) = self.batches("metrics", ExportMetricsServiceRequest)[-1].scope_metrics
        return next(metric for metric in scope.metrics if metric.name == name).histogram.data_points


@pytest.fixture
def collector(loopback, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", loopback.url)
    monkeypatch.delenv("TRACEPARENT", raising=False)
    monkeypatch.setattr("dsh_otel.pipeline.EXIT_SECONDS", 60)  # The machine may be busy.
    return Collector(loopback)


def look(query: str) -> str:
    """Look something up."""
    if query == "fail":
        raise ValueError("PRIVATE failure")
    return "PRIVATE result"


@asynccontextmanager
async def agent_with(*replies, tools=(look,)):
    patches = [
        {"id": "llm", "config": {"retry": {"initial_delay": 0.001}}},
        {"id": "tool-subagent", "config": {"everyone": True}},
        {"id": "adapters", "disabled": True},
    ]
    async with boot("agent", patches=patches) as ctx:
        ctx.llm.register_adapter(["mistral"], ScriptedAdapter(*replies))
        yield await ctx.agents.create("mistral/m", tools=tools, system="PRIVATE rules", temperature=0.5)


async def busy_turn():
    async with agent_with(
        LlmError("Overloaded by PRIVATE", "SERVER"),
        [call("look", query="PRIVATE query"), call("look", query="fail"), Usage(10, 5, 100, 20, 2)],
        [call("subagent", task="PRIVATE task"), Usage(1, 1)],
        ["PRIVATE report", Usage(1000, 1000)],
        ["PRIVATE answer", Usage(2, 2)],
    ) as agent:
        return await agent.run("PRIVATE prompt")


async def test_a_turn_is_one_trace_under_the_conventions_and_tokens_are_counted_once(collector):
    result = await busy_turn()

    names = {span.span_id: span.name for span in collector.spans()}
    assert [(span.name, names.get(span.parent_span_id)) for span in collector.spans()] == [
        *[("chat m", "invoke_agent dsh")] * 2,
        *[("execute_tool look", "invoke_agent dsh")] * 2,
        ("chat m", "invoke_agent dsh"),
        ("chat m", "invoke_agent subagent"),
        ("invoke_agent subagent", "execute_tool subagent"),
        ("execute_tool subagent", "invoke_agent dsh"),
        ("chat m", "invoke_agent dsh"),
        ("invoke_agent dsh", None),
    ]
    failed, first = map(attributes, collector.spans("chat")[:2])
    assert first.pop("gen_ai.response.time_to_first_chunk") >= 0
    assert first == {
        "gen_ai.operation.name": "chat",
        "gen_ai.provider.name": "mistral_ai",
        "gen_ai.conversation.id": result.session_id,
        "gen_ai.request.model": "m",
        "gen_ai.request.temperature": 0.5,
        "gen_ai.response.finish_reasons": ["tool_call"],
        "gen_ai.usage.input_tokens": 130,
        "gen_ai.usage.output_tokens": 5,
        "gen_ai.usage.cache_read.input_tokens": 100,
        "gen_ai.usage.cache_creation.input_tokens": 20,
        "gen_ai.usage.reasoning.output_tokens": 2,
    }
    assert failed["error.type"] == "SERVER"
    assert [span.status.code for span in collector.spans("execute_tool look")] == [0, 2]
    tokens = {attributes(p)["gen_ai.token.type"]: p.sum for p in collector.points("gen_ai.client.token.usage")}
    assert tokens == {"input": 1133, "output": 1008}
    assert sum(tokens.values()) == result.usage.total_tokens
    assert sum(point.count for point in collector.points("gen_ai.client.operation.duration")) == 10
    assert not any(b"PRIVATE" in request.body for request in collector.server.requests)


async def test_content_is_sent_when_it_is_asked_for(collector, monkeypatch):
    monkeypatch.setenv("OTEL_INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT", "true")
    await busy_turn()

    first, second = map(attributes, collector.spans("chat")[1:3])
    prompt = {"role": "user", "parts": [{"type": "text", "content": "PRIVATE prompt"}]}
    assert json.loads(first["gen_ai.input.messages"]) == [prompt]
    assert "PRIVATE rules" in first["gen_ai.system_instructions"]
    assert json.loads(first["gen_ai.output.messages"])[0]["parts"][0]["name"] == "look"
    assert [message["role"] for message in json.loads(second["gen_ai.input.messages"])] == ["tool", "tool"]
    assert attributes(collector.spans("execute_tool")[0])["gen_ai.tool.call.result"] == "PRIVATE result"


async def test_the_standard_variables_hold(collector, monkeypatch):
    monkeypatch.setenv("OTEL_SERVICE_NAME", "ci-bot")
    monkeypatch.setenv("OTEL_METRICS_EXPORTER", "none")
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_HEADERS", "x-team=a")
    monkeypatch.setenv("TRACEPARENT", f"00-{'ab' * 16}-{'cd' * 8}-01")
    await busy_turn()

    assert {(request.path, request.headers["x-team"]) for request in collector.server.requests} == {("/v1/traces", "a")}
    assert attributes(collector.batches("traces", ExportTraceServiceRequest)[0].resource)["service.name"] == "ci-bot"
    assert {span.trace_id.hex() for span in collector.spans()} == {"ab" * 16}


async def test_a_cancelled_request_and_a_compaction_have_spans(collector):
    async def stall(options):
        yield TextDelta(0, "Half")
        agent.cancel()
        await anyio.sleep_forever()

    async with agent_with("word " * 2000, stall, ["Summary.", Usage(7, 3)]) as agent:
        await agent.run("One")
        with pytest.raises(TurnStoppedError):
            await agent.run("Two")
        await agent.ctx.compaction.compact(agent)

    _, cancelled, summary = map(attributes, collector.spans("chat"))
    assert cancelled["error.type"] == "ABORTED"
    assert (summary["dsh.purpose"], summary["gen_ai.usage.input_tokens"]) == ("compaction", 7)
    assert [attributes(span)["dsh.turn.reason"] for span in collector.spans("invoke")] == ["completed", "aborted"]


async def test_a_quick_tool_is_not_charged_for_the_slow_one_before_it(collector):
    done = anyio.Event()

    async def work(slow: bool) -> None:
        """Work."""
        if slow:
            await done.wait()
            await anyio.sleep(0.05)
        done.set()

    tools = [function_tool(work, parallel=True)]
    async with agent_with([call("work", slow=True), call("work", slow=False)], "ok", tools=tools) as agent:
        await agent.run("Go")

    slow, quick = collector.spans("execute_tool")
    assert quick.end_time_unix_nano <= slow.end_time_unix_nano - 40e6


async def test_a_protocol_that_is_not_spoken_is_reported(collector, monkeypatch):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_PROTOCOL", "http/json")
    async with agent_with("ok") as agent:
        assert "http/protobuf or grpc" in agent.ctx[Loader].entries["otel"].problem
        assert (await agent.run("Go")).text == "ok"


PROGRAM = """
import asyncio, sys
from cordis.loader import boot
from dsh_testkit import ScriptedAdapter

async def main():
    async with boot("agent") as ctx:
        ctx.llm.register_adapter(["test"], ScriptedAdapter("ok"))
        print((await (await ctx.agents.create("test/m")).run("Hi")).text, "opentelemetry" in sys.modules)

asyncio.run(main())
"""


def run_program():
    return subprocess.run([sys.executable, "-c", PROGRAM], capture_output=True, text=True, timeout=60, check=True)


def test_it_is_off_until_a_collector_is_named_and_when_disabled(loopback, monkeypatch):
    assert run_program().stdout == "ok False\n"
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", loopback.url)
    monkeypatch.setenv("OTEL_SDK_DISABLED", "true")
    assert run_program().stdout == "ok False\n"


@pytest.mark.parametrize("answer", [Response(delay=math.inf), Response(status=503), Response(status=401)])
def test_a_bad_collector_costs_one_warning_and_does_not_hold_the_exit(collector, monkeypatch, answer):
    monkeypatch.setenv("OTEL_EXPORTER_OTLP_TIMEOUT", "600")  # Far beyond the limit of `run_program`.
    for path in ("/v1/traces", "/v1/metrics"):
        collector.server.always(path, answer)
    done = run_program()

    assert done.stdout == "ok True\n"
    assert done.stderr == "The collector did not take the telemetry. Check the OTEL_EXPORTER_OTLP_* variables.\n"
