"""What a request holds: each option that was not refused, and replay state."""

import json
from base64 import b64decode
from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Unpack

import pytest
from dsh_llm import ForceTool, ImageBlock, Message, ReasoningBlock, ReplayState, Settings

from ..loopback import Request
from . import wire
from .rig import PROMPT, Rig
from .rules import BrokenRuleError, Rule, require
from .streams import CALL, TOOL
from .subject import Subject

SIGNATURE = "c2lnbmVkIGJ5IHRoZSBwcm92aWRlcg00"
_PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="
IMAGE = ImageBlock(b64decode(_PIXEL), "image/png")

# No two requests of one row may be the same.
OPTIONS: dict[str, list[Settings]] = {
    "system": [{}, {"system": "Be brief."}, {"system": "Be kind."}],
    "tools": [{}, {"tools": [TOOL]}, {"tools": [TOOL, replace(TOOL, name="define")]}],
    "tool_choice": [
        {"tools": [TOOL, replace(TOOL, name="define")], "tool_choice": choice}
        for choice in ("auto", "none", "required", ForceTool(TOOL.name))
    ],
    "temperature": [{}, {"temperature": 0}, {"temperature": 0.37}],
    "max_tokens": [{}, {"max_tokens": 2345}, {"max_tokens": 3456}],
    "stop": [{}, {"stop": ["END"]}, {"stop": ["END", "OVER"]}],
    "output_schema": [{}, {"output_schema": TOOL.parameters}, {"output_schema": {"type": "object", "properties": {}}}],
}


class RequestTests(Subject):
    @pytest.mark.parametrize("option", [*OPTIONS, "reasoning_effort"])
    def test_an_option_is_refused_or_changes_the_request(self, option: str) -> None:
        async def check(rig: Rig) -> None:
            efforts = (await rig.llm.resolve_model(rig.route, rig.model)).efforts
            variants: list[Settings] = OPTIONS.get(option) or [
                {"reasoning_effort": e} for e in (*efforts, "unheard-of")
            ]
            noise = await self._noise(rig)
            sent = [(settings, await self._send(rig, option, [PROMPT], **settings)) for settings in variants]
            for (one, first), (other, second) in combinations(sent, 2):
                if first and second:
                    problem = f"`{option}` is dropped: {other.get(option)!r} sends what {one.get(option)!r} does."
                    require(wire.changes(first, second) - noise, Rule.UNSUPPORTED, problem)

        self._run(check)

    @pytest.mark.parametrize("place", ["prompt", "tool result"])
    def test_an_image_is_refused_or_sent(self, place: str) -> None:
        self._needs_http()

        async def check(rig: Rig) -> None:
            messages = [Message.user("What is this?", IMAGE)]
            if place == "tool result":
                if not (await rig.llm.resolve_model(rig.route, rig.model)).images or "tools" not in rig.spy.supports:
                    pytest.skip("The model does not take both images and tools.")
                messages = [PROMPT, Message.assistant(CALL), Message.tool_result(CALL.id, "A photo.", IMAGE)]
            if request := await self._send(rig, "", messages, tools=[TOOL] if place == "tool result" else []):
                sent = _PIXEL[:40].encode() in request.body or IMAGE.data in request.body
                require(sent, Rule.UNSUPPORTED, f"an image in a {place} is dropped.")

        self._run(check)

    def test_replay_state_makes_the_round_trip(self) -> None:
        response = self.signed_response(SIGNATURE) or pytest.skip("There is no signed_response.")

        async def check(rig: Rig) -> None:
            got = await rig.answer(response, rule=Rule.REPLAY)
            state = got.message.replay_state
            if state is None:
                raise BrokenRuleError(Rule.REPLAY, "the finish of a signed answer has no replay_state.", got.chunks)
            # As it comes back from a session's log.
            whole, blocks = json.loads(json.dumps([state.response, state.blocks]))
            stored = replace(got.message, replay_state=ReplayState(whole, None if blocks is None else tuple(blocks)))
            for message, returned, problem in [
                (stored, True, "the signature is not in the next request."),
                (replace(stored, provider="another"), False, "a signature went with another provider's message."),
            ]:
                (request,) = (await rig.answer(self._text(), _after(message), Rule.REPLAY)).requests
                got.require((SIGNATURE.encode() in request.body) == returned, Rule.REPLAY, problem)

        self._run(check)

    def test_unusable_replay_state_does_not_fail_a_request(self) -> None:
        async def check(rig: Rig) -> None:
            said = Message.assistant(ReasoningBlock("Easy."), "Two words.")
            for state in (None, ReplayState("?"), ReplayState({"?": 1}, (7, [])), ReplayState(None, ({"?": 1},))):
                message = replace(said, provider=rig.route, model=rig.model, replay_state=state)
                try:
                    await rig.answer(self._text(), _after(message))
                except BrokenRuleError as error:
                    raise BrokenRuleError(Rule.REPLAY, f"it must go by the content, given {state}. {error}") from error

        self._run(check)

    async def _send(
        self, rig: Rig, option: str, messages: Sequence[Message], **settings: Unpack[Settings]
    ) -> Request | None:
        """The request, unless it is properly refused or there is no HTTP."""
        got = await rig.attempt(self._text(), messages, **settings)
        if got.failure is not None:
            refused = got.failure.code == "UNSUPPORTED" and not got.requests
            got.require(refused, Rule.UNSUPPORTED, f"it must refuse as UNSUPPORTED, before sending: {got.failure}")
            named = any(name in got.failure.message for name in (option, *settings))
            got.require(named, Rule.UNSUPPORTED, f"its refusal does not name `{option}`: {got.failure}")
        return got.requests[0] if got.requests else None

    async def _noise(self, rig: Rig) -> set[wire.Place]:
        """The places that differ from one request to the next anyway, such as an id."""
        first, second = [(await rig.answer(self._text())).requests for _ in range(2)]
        return wire.changes(first[0], second[0]) if first else set()


def _after(message: Message) -> list[Message]:
    results = [Message.tool_result(call.id, "Done.") for call in message.tool_calls]
    return [PROMPT, message, *(results or [Message.user("Go on.")])]
