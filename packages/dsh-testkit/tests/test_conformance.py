"""Prove the suite: a sound adapter passes all of it, and each planted fault is caught under its own rule."""

import asyncio
import json
import secrets
from base64 import b64encode
from contextlib import aclosing, suppress
from dataclasses import replace
from urllib.parse import urlsplit

import anyio
import pytest
from dsh_llm import (
    BlockEnd,
    Failure,
    Finish,
    LlmAdapter,
    LlmError,
    ModelInfo,
    ProviderInfo,
    ReasoningDelta,
    ReplayState,
    TextBlock,
    TextDelta,
    ToolCallDelta,
    Usage,
    UsageChunk,
)
from dsh_testkit import BrokenRuleError, Conformance, Response, ScriptedAdapter


class Toy(LlmAdapter):
    """Speaks JSON lines over a bare socket, so that each step is a method that a fault can replace."""

    supports = frozenset({"system", "tools", "temperature"})

    def __init__(self, url):
        self.port = urlsplit(url).port
        self.writers = []

    async def list_models(self, provider):
        return [ModelInfo("toy-1", efforts=("low", "high"), images=True)]

    def body(self, options):
        return {
            "request_id": secrets.token_hex(),
            "system": options.system,
            "tools": [tool.name for tool in options.tools],
            "temperature": options.temperature,
            "effort": options.reasoning_effort,
            "messages": [[self.signature(m), *map(self.block, m.content)] for m in options.messages],
        }

    def signature(self, message):
        return message.replay_state and message.replay_state.response

    def block(self, block):
        if block.type == "tool-result":
            return list(map(self.block, block.content))
        if block.type == "image":
            return b64encode(block.data).decode()
        return block.arguments if block.type == "tool-call" else block.text

    def decode(self, event):
        if "error" in event:
            return [Finish.failed(Failure("SERVER", event["error"]))]
        if "call" in event:
            return [ToolCallDelta(0, *event["call"])]
        return [TextDelta(0, event["text"])] if "text" in event else self.end(event["end"])

    def end(self, signature):
        return [UsageChunk(Usage(3, 2)), Finish(replay_state=signature and ReplayState(signature))]

    def refused(self, status):
        return LlmError("Refused.", {401: "AUTH", 429: "RATE_LIMIT"}.get(status, "SERVER"), status=status)

    def cut(self):
        raise LlmError("Cut short.", "STREAM_CLOSED")

    def release(self, writer):
        writer.close()

    async def stream(self, options):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.port)
        self.writers.append(writer)
        try:
            body = json.dumps(self.body(options)).encode()
            writer.write(b"POST /say HTTP/1.1\r\ncontent-length: %d\r\n\r\n%b" % (len(body), body))
            if (status := int((await reader.readuntil(b"\r\n\r\n")).split()[1])) != 200:
                raise self.refused(status)
            while size := int(await reader.readline() or b"0", 16):
                *lines, _ = (await reader.readexactly(size + 2))[:-2].split(b"\n")
                for event in map(json.loads, lines):
                    for chunk in (chunks := self.decode(event)):
                        yield chunk
                    if any(isinstance(chunk, Finish) for chunk in chunks):
                        return
            yield self.cut()
        finally:
            self.release(writer)

    async def aclose(self):
        for writer in self.writers:
            writer.close()


def lines(*events):
    return Response([json.dumps(event).encode() + b"\n" for event in events])


class TestASoundAdapter(Conformance):
    model = "toy"
    adapter = Toy

    def text_response(self, first, second):
        return lines({"text": first}, {"text": second}, {"end": None})

    def tool_response(self, call):
        return lines({"call": [call.id, call.name, call.arguments]}, {"end": None})

    def error_response(self, text):
        return lines({"text": text}, {"error": "Overloaded."})

    def signed_response(self, signature):
        return lines({"text": "Hi"}, {"end": signature})


class TestASoundAdapterWithNoHttp(Conformance):
    model = "scripted"

    def adapter(self, url):
        return ScriptedAdapter(*["Hello"] * 10)


def ending(*chunks):
    return {"end": lambda self, signature: chunks}


def without(field):
    return {"body": lambda self, options: {**Toy.body(self, options), field: None}}


def calls(rewrite):
    def decode(self, event):
        chunks = Toy.decode(self, event)
        return [replace(c, arguments_delta=rewrite(c.arguments_delta)) if "call" in event else c for c in chunks]

    return {"decode": decode}


def blocks(kind, encode):
    return {"block": lambda self, block: encode(block) if block.type == kind else Toy.block(self, block)}


def raising(error):
    def method(*args):
        raise error

    return method


def giving(value):
    async def method(*args):
        return value

    return method


def around(wrapper):
    """Replace `stream` with an async generator of the sound stream."""

    async def stream(self, options):
        async with aclosing(Toy.stream(self, options)) as sound, aclosing(wrapper(sound)) as chunks:
            async for chunk in chunks:
                yield chunk

    return {"stream": stream}


async def raises_late(sound):
    async for chunk in sound:
        yield chunk
    raise LlmError("Late.", "SERVER")


async def hangs_late(sound):
    async for chunk in sound:
        yield chunk
    await asyncio.Event().wait()


async def never_finishes(sound):
    async for chunk in sound:
        if not isinstance(chunk, Finish):
            yield chunk


async def swallows_cancellation(sound):
    with suppress(asyncio.CancelledError):
        async for chunk in sound:
            yield chunk
    yield Finish()


async def reads_behind_a_shield(sound):
    while True:
        read = asyncio.ensure_future(anext(sound))
        while not read.done():
            with suppress(asyncio.CancelledError):
                await asyncio.wait([read])
        yield read.result()


async def holds_a_cancel_scope(sound):
    with anyio.CancelScope():
        async for chunk in sound:
            yield chunk


async def retries(self, options):
    with suppress(LlmError):
        yield await anext(Toy.stream(self, options))
    yield await anext(Toy.stream(self, options))


def starts_a_task(self, signature):
    self.task = asyncio.create_task(asyncio.Event().wait())
    return Toy.end(self, signature)


def remembers(self, signature):
    self.last = signature or getattr(self, "last", None)
    return Toy.end(self, signature)


async def closes_badly(self):
    await Toy.aclose(self)
    raise OSError("No.")


async def only_listed(self, provider, model):
    return {"toy-1": ModelInfo("toy-1")}[model]


ANSWER = ("test_an_answer_keeps_order_and_indexes",)
RAW = ("test_tool_arguments_arrive_raw",)
HISTORY = ("test_a_call_and_its_result_go_back_unchanged",)
REPLAY = ("test_replay_state_makes_the_round_trip",)
METADATA = ("test_metadata_is_sound",)
UNLOAD = ("test_unloading_leaves_nothing_behind", True)
STATUS = "test_an_http_error_has_a_stable_code"
CUT = "test_a_stream_that_is_cut_short_is_an_error"
CANCEL = "test_cancelling_closes_the_connection_while_the_provider_is_silent"
ABANDON = "test_an_abandoned_stream_is_closed"
OPTION = "test_an_option_is_refused_or_changes_the_request"
USAGE = UsageChunk(Usage(1, 1))
KEEPS_OPEN = {"release": lambda self, writer: None}

# What is replaced, the test that must catch it, and what its failure must say.
FAULTS = [
    (ending(Finish(), USAGE), ANSWER, r"rule 1 .* after the finish(?s:.*)> chunk 3: UsageChunk"),
    (ending(Finish(), TextDelta(0, "!")), ANSWER, r"rule 1 .* after the finish(?s:.*)> chunk 3: TextDelta"),
    (ending(Finish(), Finish()), ANSWER, r"rule 1 .* after the finish(?s:.*)> chunk 3: Finish"),
    (ending(USAGE, USAGE, Finish()), ANSWER, r"rule 1 .* one Usage(?s:.*)> chunk 3: UsageChunk"),
    (around(never_finishes), ANSWER, "rule 1 .* no Finish"),
    (around(raises_late), ANSWER, "rule 1 .* raised .* after the finish"),
    (around(hangs_late), ANSWER, "rule 1 .* did not end"),
    (calls(lambda raw: json.dumps(json.loads(raw))), RAW, "rule 2 .* became"),
    (calls(json.loads), RAW, r"rule 2 .* raw JSON text\.\n> chunk 0: ToolCallDelta"),
    (calls(lambda raw: raw.rstrip("}") + "}"), ("test_invalid_tool_arguments_are_passed_on",), "rule 2 .* became"),
    (blocks("tool-call", lambda call: json.dumps(json.loads(call.arguments))), HISTORY, "rule 2 .* neither raw"),
    (ending(TextDelta(2, "!"), Finish()), ANSWER, r"rule 3 .* is 1, not 2(?s:.*)> chunk 2: TextDelta\(index=2"),
    (ending(ReasoningDelta(0, "!"), Finish()), ANSWER, "rule 3 .* is a text block"),
    (ending(BlockEnd(0, TextBlock("Other")), Finish()), ANSWER, "rule 3 .* do not add up"),
    ({"refused": lambda self, status: OSError("No.")}, (STATUS, 500), "rule 4 .* OSError"),
    ({"refused": lambda self, status: LlmError("No.", "SERVER")}, (STATUS, 401), "rule 4 .* must be AUTH"),
    ({"refused": lambda self, status: LlmError("No.", "it broke")}, (STATUS, 500), "rule 4 .* a code such as"),
    ({"stream": retries}, (STATUS, 429), "rule 4 .* must not retry"),
    (
        {"decode": lambda self, event: [] if "error" in event else Toy.decode(self, event)},
        ("test_a_failure_inside_a_stream_ends_it_as_an_error",),
        "rule 4 .* overlooked",
    ),
    *(
        ({"cut": lambda self: Finish()}, (CUT, how), "rule 4 .* half an answer")
        for how in ("between events", "inside an event", "connection dropped", "inside a call")
    ),
    (around(swallows_cancellation), (CANCEL, "native cancellation", "in mid-answer"), "rule 5 .* swallowed"),
    (around(reads_behind_a_shield), (CANCEL, "signal", "in mid-answer"), "rule 5 .* went on waiting"),
    (KEEPS_OPEN, (CANCEL, "signal", "before the headers"), "rule 5 .* still open after a signal"),
    (KEEPS_OPEN, (CANCEL, "native cancellation", "in mid-answer"), "rule 5 .* still open after a native"),
    (KEEPS_OPEN, (ABANDON, "its reader"), "rule 5 .* still open after its reader"),
    (around(holds_a_cancel_scope), (ABANDON, "another task"), "rule 5 .* cancel scope"),
    (without("system"), (OPTION, "system"), "rule 6 .* `system` is dropped"),
    (without("tools"), (OPTION, "tools"), "rule 6 .* `tools` is dropped"),
    (without("effort"), (OPTION, "reasoning_effort"), "rule 6 .* `reasoning_effort` is dropped"),
    ({"supports": {"stop"}}, (OPTION, "stop"), "rule 6 .* `stop` is dropped"),
    (
        {"body": lambda self, options: {**Toy.body(self, options), "temperature": options.temperature or None}},
        (OPTION, "temperature"),
        "rule 6 .* 0 sends what None does",
    ),
    (blocks("image", lambda image: ""), ("test_an_image_is_refused_or_sent", "tool result"), "rule 6 .* image"),
    (ending(Finish()), REPLAY, "rule 7 .* no replay_state"),
    ({"signature": lambda self, message: None}, REPLAY, "rule 7 .* not in the next request"),
    ({"end": remembers, "signature": lambda self, m: getattr(self, "last", None)}, REPLAY, "rule 7 .* another"),
    (ending(Finish(replay_state=ReplayState(b"bytes"))), ANSWER, "rule 7 .* not JSON"),
    (ending(Finish(replay_state=ReplayState(blocks=(1, 2)))), ANSWER, "rule 7 .* one entry for each"),
    (
        {"signature": lambda self, message: message.replay_state and message.replay_state.response["id"]},
        ("test_unusable_replay_state_does_not_fail_a_request",),
        "rule 7 .* go by the content",
    ),
    (ending(TextDelta(0, "!"), Finish()), ANSWER, "content rule.* its answer is"),
    (ending(UsageChunk(Usage(-1)), Finish()), ANSWER, r"content rule(?s:.*)> chunk 2: UsageChunk"),
    (blocks("tool-result", lambda result: ""), HISTORY, "content rule.* tool's result"),
    (KEEPS_OPEN, ("test_no_connection_is_leaked",), "connections rule.* 8 connections are open"),
    ({"supports": {"temprature"}}, METADATA, "metadata rule.*temprature"),
    ({"describe": lambda self, provider: ProviderInfo("other")}, METADATA, "metadata rule.* `describe"),
    ({"describe": raising(KeyError("name"))}, METADATA, "metadata rule.* KeyError"),
    ({"list_models": giving([ModelInfo("a")] * 2)}, METADATA, "metadata rule.* repeats"),
    ({"resolve_model": giving(ModelInfo("other"))}, METADATA, "metadata rule.* of that id"),
    ({"resolve_model": only_listed}, METADATA, "metadata rule.* not listed"),
    ({**KEEPS_OPEN, "aclose": giving(None)}, UNLOAD, "unload rule.* still open"),
    ({"aclose": closes_badly}, UNLOAD, "unload rule.* `aclose` raised"),
    ({"end": starts_a_task}, UNLOAD, "unload rule.* still running"),
]


@pytest.mark.usefixtures("dsh_home")
@pytest.mark.parametrize(("fault", "test", "said"), FAULTS, ids=[said for *_, said in FAULTS])
def test_a_broken_adapter_fails_under_the_rule_that_it_breaks(fault, test, said):
    class Suite(TestASoundAdapter):
        patience = 0.6 if any(word in said for word in ("open", "waiting", "running", "not end")) else 5

        def adapter(self, url):
            return type("Broken", (Toy,), fault)(url)

        async def _load_and(self, check):
            async def tidily(rig):
                try:
                    await check(rig)
                finally:
                    await Toy.aclose(rig.spy.adapter)  # What the fault leaks would warn in a later test.

            await super()._load_and(tidily)

    with pytest.raises(BrokenRuleError, match=said):
        getattr(Suite(), test[0])(*test[1:])


def test_a_protocol_of_objects_may_rewrite_arguments_but_not_change_them():
    class Suite(TestASoundAdapter):
        arguments_as_objects = True
        adapter = type("Compact", (Toy,), calls(lambda raw: json.dumps(json.loads(raw))))

    Suite().test_tool_arguments_arrive_raw()
    Suite.adapter = type("Lossy", (Toy,), calls(lambda raw: "{}"))
    with pytest.raises(BrokenRuleError, match="rule 2"):
        Suite().test_tool_arguments_arrive_raw()


def test_an_adapter_with_no_http_is_held_to_the_order_too():
    async def late_usage(options):
        for chunk in (TextDelta(0, "Hi"), Finish(), USAGE):
            yield chunk

    class Suite(TestASoundAdapterWithNoHttp):
        def adapter(self, url):
            return ScriptedAdapter(late_usage)

    with pytest.raises(BrokenRuleError, match=r"rule 1 (?s:.*)> chunk 2: UsageChunk"):
        Suite().test_an_answer_keeps_order_and_indexes()


def test_an_author_who_leaves_something_out_is_told_what():
    class NoAdapter(Conformance):
        model = "toy"

    class NoCall(TestASoundAdapter):
        tool_response = Conformance.tool_response

    with pytest.raises(TypeError, match="must set `plugin`, or override `adapter"):
        NoAdapter().test_metadata_is_sound()
    with pytest.raises(pytest.fail.Exception, match="override tool_response"):
        NoCall().test_tool_arguments_arrive_raw()
