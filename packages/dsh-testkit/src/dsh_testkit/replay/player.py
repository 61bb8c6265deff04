"""Play the model's and the user's side of a recording to an agent."""

from collections.abc import AsyncIterator, Awaitable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import Any, NoReturn, get_args

import anyio
from cordis import Next
from dsh_agent import (
    Agent,
    Approval,
    Event,
    Question,
    RunResult,
    Session,
    ToolCall,
    ToolResult,
    TurnStoppedError,
)
from dsh_llm import (
    BlockEnd,
    Finish,
    FinishReason,
    GenerateOptions,
    LlmAdapter,
    LlmError,
    ModelInfo,
    Option,
    ReasoningDelta,
    StreamChunk,
    TextDelta,
    Usage,
    UsageChunk,
)

from .compare import Comparer
from .recording import Step, Turn


class ReplayError(AssertionError):
    """The agent did not do what the recording has."""


class Player(LlmAdapter):
    """Stands in for the model and the user."""

    supports = frozenset(get_args(Option))

    def __init__(
        self, agent: Agent, name: str, workspace: str | None, recorded: set[str], ignore: Sequence[str]
    ) -> None:
        self.recorded = recorded
        self._agent, self._name = agent, name
        self._comparer = Comparer(workspace, agent.workspace, ignore)
        self._turn, self._failure = Turn(), ""
        self._step: Step | None = None

    async def play(self, turn: Turn, output: Any) -> RunResult[Any]:
        __tracebackhide__ = True
        agent, self._turn = self._agent, turn
        # Plugins send their own messages again. One with a source is the prompt only if there is no other.
        said = [(message, source) for message, source in turn.sent if source in (None, "inject")] or turn.sent[-1:]
        if not said:
            raise ReplayError(f"{self._name}: turn {agent.session.transcript.turn + 1} has no prompt to send again.")
        for message, _ in said[:-1]:
            agent.inject(*self._comparer.moved(message))
        if turn.settings is not None:
            agent.settings = turn.settings  # type: ignore[assignment]
        if turn.sandbox is not None and (permissions := agent.ctx.get("permissions")):
            await permissions.set_mode(agent, turn.sandbox)
        ended = "the turn ended"
        try:
            result: RunResult[Any] = await agent.run(*self._comparer.moved(said[-1][0]), output=output)
        except TurnStoppedError as stopped:
            result, ended = stopped.result, f"the turn stopped ({stopped})"
        except LlmError:
            if turn.reason != "error" or turn.steps:
                raise
            result = RunResult("", Usage(), agent.session.id, agent.session.transcript.step)
        if self._failure or turn.steps:
            raise ReplayError(self._failure or f"{self._where}: {ended}, but the recording has more requests.")
        return result

    async def resolve_model(self, provider: str, model: str) -> ModelInfo:
        effort = self._agent.settings.get("reasoning_effort")
        return ModelInfo(model, efforts=(effort,) if effort else (), images=True)

    async def stream(self, options: GenerateOptions) -> AsyncIterator[StreamChunk]:
        if options.purpose is not None or options.session_id != self._agent.session.id:
            raise LlmError("Only the session's own steps are recorded. Name the tool in `recorded`.", "NOT_RECORDED")
        if not self._turn.steps:
            more = f"{self._where}: the agent makes a request, but the recorded turn had ended."
            await self._stop(more if self._turn.reason == "completed" else "")
        step = self._step = self._turn.steps.popleft()
        if diff := self._comparer.diff(step.request, options):
            await self._stop(f"{self._where}: the request is not the recorded one.\n{diff}")
        for message, source in step.sent:
            if source in (None, "inject"):
                (self._agent.inject if source else self._agent.steer)(*self._comparer.moved(message))
        blocks, facts = self._comparer.moved(step.message) if step.message else [], step.reply.data
        if facts.get("interrupted"):
            for index, block in enumerate(blocks):
                yield (TextDelta if block.type == "text" else ReasoningDelta)(index, block.text)
            await self._stop()
        for index, block in enumerate(blocks):
            yield BlockEnd(index, block)
        if facts.get("usage"):
            yield UsageChunk(Usage(**facts["usage"]))
        yield Finish(FinishReason(facts["finish"]))

    async def compact(
        self, agent: Agent, options: GenerateOptions, next: Next[Awaitable[GenerateOptions]]
    ) -> GenerateOptions:
        """Shorten the history where, and as, it was shortened then."""
        options = await next()
        if agent is not self._agent or not self._turn.steps or not (events := self._turn.steps[0].compactions):
            return options
        with suppress(LookupError):  # The history is another, and the diff will show how.
            while events:
                event = events.pop(0)
                agent.session.append(event.type, **event.data)
        return replace(options, messages=agent.session.derive_messages())

    def logged(self, session: Session, event: Event) -> None:
        """End the turn just before a call that the recorded one never started."""
        if session is self._agent.session and self._step and event.type in ("assistant/message", "tool/result"):
            result = self._step.results.get(next(iter(session.transcript.unanswered), ""))
            if result is not None and result.error == "TOOL_NOT_STARTED":
                self._agent.cancel()

    async def execute(self, call: ToolCall, next: Next[Awaitable[ToolResult]]) -> ToolResult:
        result = self._step.results.get(call.id) if self._step and call.agent is self._agent else None
        if result is not None and result.error == "TOOL_OUTCOME_UNKNOWN":
            await self._stop()
        return result if result is not None and call.name in self.recorded else await next()

    def answer(self, agent: Agent, asked: Approval | Question) -> Any:
        answers = self._step.answers[asked.call_id] if self._step else None
        return answers.popleft() if answers else None

    async def note(self, name: str, agent: Agent) -> str | None:
        return self._turn.notes.get(name)

    async def _stop(self, failure: str = "") -> NoReturn:
        """By a cancel: an error would be retried, or go to a fallback model, which is real."""
        self._failure = failure
        self._agent.cancel()
        await anyio.sleep_forever()
        raise AssertionError

    @property
    def _where(self) -> str:
        state = self._agent.session.transcript
        return f"{self._name}, turn {state.turn}, step {state.step}"
