"""What a stream holds: answers, tool calls and failures."""

import json
from dataclasses import replace

import pytest
from dsh_llm import Message, ToolCallBlock, ToolSchema

from ..loopback import Response
from . import wire
from .rig import PROMPT, Rig
from .rules import BrokenRuleError, Rule, require
from .subject import WORDS, Subject

TOOL = ToolSchema("look_up", "Look a word up.", {"type": "object", "properties": {"word": {"type": "string"}}})
# Parsing these arguments and writing them again, in any style, changes them.
CALL = ToolCallBlock("call12345", TOOL.name, '{"word":  "Jasper \\u00e9 é", "limit":1.50}')

STATUS_CODES = {401: "AUTH", 429: "RATE_LIMIT", 500: "SERVER"}


def same_json(text: str, other: str) -> bool:
    try:
        return bool(json.loads(text) == json.loads(other))
    except ValueError:
        return False


class StreamTests(Subject):
    def test_an_answer_keeps_order_and_indexes(self) -> None:
        async def check(rig: Rig) -> None:
            response = self._text()
            for _ in range(2):  # State that is left over from one stream shows in the next.
                got = await rig.answer(response)
                said, sent = got.message.text, "".join(WORDS)
                got.require(said == sent if response else said, Rule.CONTENT, f"its answer is {said!r}.")

        self._run(check)

    def test_tool_arguments_arrive_raw(self) -> None:
        async def check(rig: Rig) -> None:
            got = await rig.answer(self._call(rig), tools=[TOOL])
            calls = got.message.tool_calls
            got.require([call.name for call in calls] == [CALL.name], Rule.CONTENT, f"{CALL} became {calls}.")
            given = calls[0].arguments
            kept = same_json(given, CALL.arguments) if self.arguments_as_objects else given == CALL.arguments
            got.require(kept, Rule.ARGUMENTS, f"the arguments {CALL.arguments!r} became {given!r}.")

        self._run(check)

    def test_invalid_tool_arguments_are_passed_on(self) -> None:
        if self.arguments_as_objects:
            pytest.skip("Arguments that are sent as an object are always valid.")

        async def check(rig: Rig) -> None:
            call = replace(CALL, arguments='{"word": Jasper')
            got = await rig.answer(self._call(rig, call), rule=Rule.ARGUMENTS, tools=[TOOL])
            given = [call.arguments for call in got.message.tool_calls]
            got.require(given == [call.arguments], Rule.ARGUMENTS, f"the arguments {call.arguments!r} became {given}.")

        self._run(check)

    def test_a_call_and_its_result_go_back_unchanged(self) -> None:
        async def check(rig: Rig) -> None:
            self._call(rig)
            history = [PROMPT, Message.assistant(CALL), Message.tool_result(CALL.id, "A red stone.")]
            (request,) = (await rig.answer(self._text(), history, tools=[TOOL])).requests
            sent = wire.values(request).values()
            if CALL.arguments not in sent and json.loads(CALL.arguments) not in sent:
                problem = f"{CALL.arguments!r} is neither raw nor an object in the next request: {request.body!r:.600}"
                raise BrokenRuleError(Rule.ARGUMENTS, problem)
            require(b"A red stone." in request.body, Rule.CONTENT, "a tool's result is not in the next request.")

        self._run(check)

    @pytest.mark.parametrize("status", STATUS_CODES)
    def test_an_http_error_has_a_stable_code(self, status: int) -> None:
        self._needs_http()

        async def check(rig: Rig) -> None:
            got, code = await rig.attempt(Response.of_json({"error": {"message": "No."}}, status)), STATUS_CODES[status]
            kept = got.failure and got.failure.code == code
            got.require(kept, Rule.FAILURES, f"HTTP {status} must be {code}, not {got.failure or 'a success'}.")

        self._run(check)

    def test_a_failure_inside_a_stream_ends_it_as_an_error(self) -> None:
        response = self.error_response(WORDS[0]) or pytest.skip("There is no error_response.")

        async def check(rig: Rig) -> None:
            got = await rig.attempt(response)
            noticed = got.failure and got.failure.code != "STREAM_CLOSED"
            got.require(noticed, Rule.FAILURES, "it overlooked the failure that the provider reported.")

        self._run(check)

    @pytest.mark.parametrize("how", ["between events", "inside an event", "connection dropped", "inside a call"])
    def test_a_stream_that_is_cut_short_is_an_error(self, how: str) -> None:
        text = self._needs_http()

        async def check(rig: Rig) -> None:
            if how == "inside a call":
                got = await rig.attempt(wire.cut(self._call(rig), "Jasper", whole_lines=True), tools=[TOOL])
            else:
                head = wire.cut(text, WORDS[1], whole_lines=how != "inside an event")
                got = await rig.attempt(replace(head, drop=how == "connection dropped"))
            got.require(got.failure, Rule.FAILURES, f"half an answer ({how}) passed for a whole one.")

        self._run(check)

    def _call(self, rig: Rig, call: ToolCallBlock = CALL) -> Response:
        self._needs_http()
        if "tools" not in rig.spy.supports:
            pytest.skip("The adapter does not support tools.")
        return self.tool_response(call) or pytest.fail("The adapter supports tools: override tool_response(call).")
