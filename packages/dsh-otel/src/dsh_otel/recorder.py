"""Fold each session's log into spans and metrics."""

import os
import time
from collections.abc import Awaitable
from dataclasses import dataclass, field
from typing import Any

from cordis import Next
from dsh_agent import Event, Session, ToolCall, ToolResult
from dsh_llm import Delta
from opentelemetry import trace
from opentelemetry.context import Context
from opentelemetry.metrics import Meter
from opentelemetry.trace import Span, SpanKind, StatusCode
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from . import conventions
from .conventions import DURATION_BUCKETS, TOKEN_BUCKETS, Data

_NS = 1_000_000
# After each of these, a request is about to be sent.
_BEFORE_REQUEST = {"step/start", "request/header", "llm/retry", "llm/fallback", "compaction/start", "compaction/end"}


@dataclass(slots=True)
class _Open:
    span: Span
    labels: dict[str, Any]
    """The attributes that its metrics get too."""
    began: int
    ended: int | None = None


@dataclass(slots=True)
class _Turn:
    whole: _Open
    tools: dict[str, _Open] = field(default_factory=dict)
    unsent: list[Data] = field(default_factory=list)
    """Messages since the last answer, if content is recorded."""
    asked: int | None = None
    """When the request that is in flight began."""
    first_chunk: int | None = None


class Recorder:
    def __init__(self, tracer: trace.Tracer, meter: Meter, *, content: bool) -> None:
        self._tracer, self._content = tracer, content
        self._turns: dict[str, _Turn] = {}
        self._callers: dict[str, Span] = {}
        """For a subagent's session, the span of the call that started it."""
        self._outer = TraceContextTextMapPropagator().extract({"traceparent": os.environ.get("TRACEPARENT", "")})
        self._durations, self._waits, self._tokens = (
            meter.create_histogram(f"gen_ai.client.{name}", unit, explicit_bucket_boundaries_advisory=buckets)
            for name, unit, buckets in (
                ("operation.duration", "s", DURATION_BUCKETS),
                ("operation.time_to_first_chunk", "s", DURATION_BUCKETS),
                ("token.usage", "{token}", TOKEN_BUCKETS),
            )
        )

    def record(self, session: Session, event: Event) -> None:
        kind, data, now, turn = event.type, event.data, event.time * _NS, self._turns.get(session.id)
        if kind == "turn/start":
            self._begin(session, data, now)
        elif kind == "request/usage":
            if data.get("purpose") != "subagent":  # That is a copy from the subagent's own log.
                self._aside(session, turn, data, now)
        elif turn is None:
            return  # The end of a turn whose process died.
        elif kind in _BEFORE_REQUEST:
            turn.asked, turn.first_chunk = now + data.get("delay_ms", 0) * _NS, None
        elif kind in ("assistant/message", "request/error", "step/end"):
            self._chat(session, turn, data, now)
        elif kind == "tool/call":
            self._call(session, turn, data, now)
        elif kind == "tool/result" and (call := turn.tools.pop(data["call_id"], None)):
            self._result(call, data, now)
        elif kind == "subagent/start" and data["call_id"] in turn.tools:
            self._callers[data["session"]] = turn.tools[data["call_id"]].span
        elif kind == "subagent/end":
            self._callers.pop(data["session"], None)
        elif kind == "turn/end":
            self._end(session, data, now)
        if self._content and turn is not None and kind in ("user/message", "tool/result"):
            turn.unsent.append(data["message"])

    def delta(self, session: Session, delta: Delta) -> None:
        if (turn := self._turns.get(session.id)) is not None and turn.first_chunk is None:
            turn.first_chunk = time.time_ns()

    async def around_tool(self, call: ToolCall, next: Next[Awaitable[ToolResult]]) -> ToolResult:
        """Make the tool's own spans children of ours, and note its end: a result may wait its turn to be logged."""
        turn = self._turns.get(call.agent.session.id)
        if turn is None or (running := turn.tools.get(call.id)) is None:
            return await next()
        with trace.use_span(running.span, record_exception=False, set_status_on_exception=False):
            result = await next()
        running.ended = time.time_ns() // _NS * _NS
        return result

    def close(self) -> None:
        while self._turns:
            turn = self._turns.popitem()[1]
            for running in (*turn.tools.values(), turn.whole):
                self._finish(running, time.time_ns(), "ABORTED")

    def _begin(self, session: Session, data: Data, now: int) -> None:
        caller = self._callers.get(session.id) or trace.get_current_span()
        parent = trace.set_span_in_context(caller) if caller.get_span_context().is_valid else self._outer
        agent, (provider, _, model) = "subagent" if session.info.parent else "dsh", data["model"].partition("/")
        labels = conventions.operation("invoke_agent", provider, model) | {"gen_ai.agent.name": agent}
        self._turns[session.id] = _Turn(whole := self._start(session, agent, labels, parent, now))
        whole.span.set_attribute("dsh.turn", data["turn"])

    def _end(self, session: Session, data: Data, now: int) -> None:
        whole, reason = self._turns.pop(session.id).whole, data["reason"]
        # Not as gen_ai.usage, which a backend would add to that of the requests.
        totals = {f"dsh.turn.{name}_tokens": count for name, count in conventions.tokens(data["usage"]).items()}
        whole.span.set_attributes({**totals, "dsh.turn.reason": reason, "dsh.turn.steps": session.transcript.step})
        error = None if reason in ("completed", "aborted") else data.get("code", reason)
        self._finish(whole, now, error, data.get("message"))

    def _chat(self, session: Session, turn: _Turn, data: Data, now: int) -> None:
        header, began, turn.asked = session.transcript.header, turn.asked, None
        if began is None or began > now or not header:
            return
        request = self._request(session, turn, header, data.get("usage"), began)
        facts = conventions.settings(header)
        finish = conventions.finish_reason(data.get("finish", "error"))
        facts["gen_ai.response.finish_reasons"] = [finish]
        if turn.first_chunk is not None:
            facts["gen_ai.response.time_to_first_chunk"] = wait = max(0, min(turn.first_chunk, now) - began) / 1e9
            self._waits.record(wait, request.labels)
        if self._content:
            facts["gen_ai.input.messages"] = conventions.messages(turn.unsent)
            if session.transcript.step == 1 and "system" in header:
                system = [{"type": "text", "content": conventions.cut(header["system"])}]
                facts["gen_ai.system_instructions"] = conventions.to_json(system)
            if "message" in data:
                facts["gen_ai.output.messages"] = conventions.messages([data["message"]], finish_reason=finish)
                turn.unsent.clear()
        request.span.set_attributes(facts)
        failure = data.get("failure") or ({} if "finish" in data else {"code": "ABORTED"})
        self._finish(request, now, failure.get("code"), failure.get("message"))

    def _aside(self, session: Session, turn: _Turn | None, data: Data, now: int) -> None:
        """A request that is not a step. The log has the start only of one that compacts."""
        began = turn.asked if turn and data.get("purpose") == "compaction" else None
        request = self._request(session, turn, data, data.get("usage"), began or now)
        request.span.set_attribute("dsh.purpose", data.get("purpose", ""))
        if turn and began:
            turn.asked = now
            self._finish(request, now, None)
        else:
            request.span.end(now)

    def _request(self, session: Session, turn: _Turn | None, route: Data, usage: Data | None, began: int) -> _Open:
        labels = conventions.operation("chat", route["provider"], route["model"])
        parent = trace.set_span_in_context(turn.whole.span) if turn else self._outer
        request = self._start(session, route["model"], labels, parent, began)
        if usage:
            request.span.set_attributes(conventions.usage_attributes(usage))
            for kind, count in conventions.tokens(usage).items():
                self._tokens.record(count, labels | {"gen_ai.token.type": kind})
        return request

    def _call(self, session: Session, turn: _Turn, data: Data, now: int) -> None:
        name = data["name"][:64]
        labels = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
        call = self._start(session, name, labels, trace.set_span_in_context(turn.whole.span), now)
        call.span.set_attributes({"gen_ai.tool.call.id": data["call_id"], "gen_ai.tool.type": "function"})
        if self._content:
            call.span.set_attribute("gen_ai.tool.call.arguments", conventions.cut(data["arguments"]))
        turn.tools[data["call_id"]] = call

    def _result(self, call: _Open, data: Data, now: int) -> None:
        if self._content:
            text = conventions.text_of(data["message"]["content"][0]["content"])
            call.span.set_attribute("gen_ai.tool.call.result", text)
        self._finish(call, call.ended or now, data.get("error"))

    def _start(self, session: Session, subject: str, labels: dict[str, Any], parent: Context, now: int) -> _Open:
        operation, attributes = labels["gen_ai.operation.name"], labels | {"gen_ai.conversation.id": session.id}
        kind = SpanKind.CLIENT if operation == "chat" else SpanKind.INTERNAL
        span = self._tracer.start_span(f"{operation} {subject}", parent, kind, attributes, start_time=now)
        return _Open(span, labels, now)

    def _finish(self, running: _Open, now: int, error: str | None, message: str | None = None) -> None:
        labels = running.labels
        if error:
            labels = labels | {"error.type": error}
            running.span.set_attribute("error.type", error)
            running.span.set_status(StatusCode.ERROR, message if self._content else None)  # It may quote a prompt.
        running.span.end(now)
        self._durations.record(max(0, now - running.began) / 1e9, labels)
