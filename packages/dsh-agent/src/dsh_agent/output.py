"""`output=`: hold a turn's answer to a pydantic model."""

from __future__ import annotations

import json
from collections.abc import Awaitable
from dataclasses import replace
from typing import TYPE_CHECKING

from cordis import Effect, Next
from dsh_llm import Failure, GenerateOptions, LlmError, parse_output
from pydantic import BaseModel

from .hooks import AGENT_REQUEST, REQUEST_ERROR, TURN_STOPPING

if TYPE_CHECKING:
    from .agent import Agent

CORRECTIONS = 2


class OutputRule:
    """The schema is asked for in words, which every model takes, and also natively where that cannot block a tool."""

    def __init__(self, model: type[BaseModel]) -> None:
        if not (isinstance(model, type) and issubclass(model, BaseModel)):
            raise TypeError(f"`output` is a pydantic model class, not {model!r}.")
        self.value: BaseModel | None = None
        self._model = model
        self._schema = model.model_json_schema()
        self._corrections = 0
        self._native = True

    def attach(self, agent: Agent) -> list[Effect]:
        schema = json.dumps(self._schema, ensure_ascii=False)
        agent.inject(
            "For the next request only: once you have done the work, reply with one JSON value that satisfies this "
            f"JSON Schema, and with nothing else.\n{schema}",
            source="output",
        )

        def ask(
            asker: Agent, options: GenerateOptions, next: Next[Awaitable[GenerateOptions]]
        ) -> Awaitable[GenerateOptions]:
            if asker is agent and self._native and (self._corrections or not options.tools):
                options = replace(options, output_schema=self._schema)
            return next(asker, options)

        def refused(asker: Agent, failure: Failure, retries: int) -> bool:
            sent = asker is agent and self._native and "output_schema" in agent.session.transcript.header
            if sent and failure.code in ("UNSUPPORTED", "INVALID_REQUEST"):
                self._native = False
                return True
            return False

        def check(asker: Agent, goes_on: bool) -> None:
            if asker is agent and not goes_on and agent.turn is not None and agent.turn.stop is None:
                self._check(agent)

        ctx = agent.ctx
        return [ctx.on(AGENT_REQUEST, ask), ctx.on(REQUEST_ERROR, refused, prepend=True), ctx.on(TURN_STOPPING, check)]

    def _check(self, agent: Agent) -> None:
        state = agent.session.transcript
        finish = state.latest["assistant/message"].data["finish"]
        try:
            self.value = parse_output(self._model, state.answer, finish)
        except LlmError as error:
            if self._corrections == CORRECTIONS or finish == "max-tokens":
                raise
            self._corrections += 1
            agent.steer(f"{error} Reply again, with the corrected JSON and nothing else.", source="output")
