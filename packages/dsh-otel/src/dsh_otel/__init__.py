"""Turns, model requests and tool calls as OpenTelemetry spans and metrics. The `OTEL_*` variables configure it."""

import os
from collections.abc import AsyncIterator

from cordis import Context
from dsh_agent import SESSION_DELTA, SESSION_EVENT, TOOL_EXECUTE

name = "otel"


def _setting(name: str, default: str = "") -> str:
    return os.environ.get(f"OTEL_{name}", "").strip().lower() or default


def _protocols() -> dict[str, str]:
    """For each signal that has a collector, how to reach it."""
    return {
        signal: _setting(f"EXPORTER_OTLP_{signal}_PROTOCOL") or _setting("EXPORTER_OTLP_PROTOCOL", "http/protobuf")
        for signal in ("TRACES", "METRICS")
        if (_setting(f"EXPORTER_OTLP_{signal}_ENDPOINT") or _setting("EXPORTER_OTLP_ENDPOINT"))
        and "otlp" in _setting(f"{signal}_EXPORTER", "otlp")
        and _setting("SDK_DISABLED") != "true"
    }


async def apply(ctx: Context) -> AsyncIterator[None]:
    if not (protocols := _protocols()):
        yield
        return
    from .pipeline import Pipeline
    from .recorder import Recorder

    asked = _setting("INSTRUMENTATION_GENAI_CAPTURE_MESSAGE_CONTENT") in ("true", "span_only", "span_and_event")
    pipeline = Pipeline(protocols)
    recorder = Recorder(pipeline.tracer, pipeline.meter, content=asked)
    ctx.on(SESSION_EVENT, recorder.record)
    ctx.on(SESSION_DELTA, recorder.delta)
    ctx.on(TOOL_EXECUTE, recorder.around_tool, prepend=True)
    try:
        yield
    finally:
        recorder.close()
        await pipeline.aclose()
