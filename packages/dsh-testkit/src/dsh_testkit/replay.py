"""An exported session as a regression test that needs no key. It needs the extra `dsh-testkit[agent]`."""

import difflib
import hashlib
import json
import os
import re
import secrets
import sys
from collections import defaultdict, deque
from collections.abc import AsyncIterator, Awaitable, Collection, Sequence
from contextlib import AsyncExitStack, suppress
from dataclasses import dataclass, field, replace
from functools import partial
from itertools import islice
from pathlib import Path
from typing import Any, NoReturn, get_args

import anyio
from cordis import Next, suggest
from dsh_agent import (
    AGENT_REQUEST,
    APPROVAL,
    QUESTION,
    SESSION_EVENT,
    TOOL_EXECUTE,
    Agent,
    AgentError,
    Approval,
    Decision,
    Event,
    Question,
    RunResult,
    Session,
    ToolCall,
    ToolResult,
    Transcript,
    TurnStoppedError,
    from_jsonl,
)
from dsh_llm import (
    BlockEnd,
    Finish,
    FinishReason,
    GenerateOptions,
    LlmAdapter,
    LlmError,
    Message,
    ModelInfo,
    Option,
    ReasoningDelta,
    StreamChunk,
    TextDelta,
    Usage,
    UsageChunk,
)

MAX_EXPORT_BYTES = 512 << 20

_SETTINGS = ("tool_choice", "temperature", "max_tokens", "stop", "reasoning_effort", "output_schema")
_SHOWN_LINES = 200
# What no second run can repeat: a subagent's log is not in the export, and a long output is kept under a random name.
_ALWAYS_RECORDED = ("subagent", "read_output")
_KEPT_OUTPUT = r"\b[0-9a-f]{12}(?=\.txt)"


class ReplayError(AssertionError):
    """The agent did not do what the recording has."""


@dataclass(slots=True)
class _Step:
    request: GenerateOptions
    reply: Event
    message: Message | None
    compactions: list[Event]
    """Logged just before the request."""
    sent: list[tuple[Message, str | None]] = field(default_factory=list)
    """What arrived while it ran, and from which source."""
    results: dict[str, ToolResult] = field(default_factory=dict)
    answers: defaultdict[str, deque[Any]] = field(default_factory=lambda: defaultdict(deque))


@dataclass(slots=True)
class _Turn:
    sent: list[tuple[Message, str | None]] = field(default_factory=list)
    steps: deque[_Step] = field(default_factory=deque)
    notes: dict[str, str] = field(default_factory=dict)
    settings: dict[str, Any] | None = None
    """Set if the user changed them for this turn."""
    sandbox: str | None = None
    """The mode that the user chose. In the first turn, it is for the test to set."""
    reason: str = "interrupted"


async def replay(
    agent: Agent,
    path: str | os.PathLike[str],
    *,
    recorded: Collection[str] = (),
    ignore: Sequence[str] = (),
    output: Any = None,
) -> list[RunResult[Any]]:
    """Have a new agent go through the session in `path`, and return each turn's result. It has no model afterwards.

    The model's answers and the user's words and decisions come from the file. Tools really run, but for those named in
    `recorded`, which may name notes too. Raises `ReplayError`, with a diff, at the first request that is not the
    recorded one; text that matches a pattern in `ignore` may differ. `output` is the model class of `agent.run`.
    """
    __tracebackhide__ = True
    if agent.session.length:
        raise ValueError("A replay needs a new agent.")
    if isinstance(recorded, str) or isinstance(ignore, str):
        raise TypeError("`recorded` and `ignore` are lists of text.")
    workspace, turns = _read(Path(path))
    player = _Player(agent, Path(path).name, workspace, {*recorded, *_ALWAYS_RECORDED}, ignore)
    notes = {name for turn in turns for name in turn.notes}
    known = notes | {tool.name for turn in turns for step in turn.steps for tool in step.request.tools}
    for name in set(recorded) - known:
        raise ValueError(f"{path} has no tool or note {name!r}.{suggest(name, known)}")
    ctx, route = agent.ctx, f"replay-{secrets.token_hex(4)}"
    async with AsyncExitStack() as undo:
        for effect in (
            ctx.llm.register_adapter([route], player),
            ctx.on(AGENT_REQUEST, player.compact, prepend=True),
            ctx.on(SESSION_EVENT, player.logged),
            ctx.on(TOOL_EXECUTE, player.execute),
            ctx.on(APPROVAL, player.answer, prepend=True),
            ctx.on(QUESTION, player.answer, prepend=True),
            *(ctx.system_prompt.note(name, partial(player.note, name)) for name in notes & player.recorded),
        ):
            undo.push_async_callback(effect.dispose)
        undo.callback(agent.cancel)
        agent.model = f"{route}/recorded"  # For good: a turn that a plugin starts later must not reach a real model.
        return [await player.play(turn, output) for turn in turns]


def _read(path: Path) -> tuple[str | None, list[_Turn]]:
    if path.stat().st_size > MAX_EXPORT_BYTES:
        raise AgentError(f"{path} is over the limit of {MAX_EXPORT_BYTES >> 20} MiB.", "INVALID_EXPORT")
    data = path.read_bytes()
    try:
        stored = from_jsonl(re.split(r"\r\n?|\n", data.decode(json.detect_encoding(data))), str(path))
    except UnicodeDecodeError:
        raise AgentError(f"{path} is not text. Export the session again, as JSON lines.", "INVALID_EXPORT") from None
    state, turns, compactions, asked = Transcript(stored.images), list[_Turn](), list[Event](), dict[str, str]()
    for event in map(Event.of, stored.records):
        try:
            kind, facts, before = event.type, event.data, state.messages
            request = state.request() if kind == "assistant/message" else None
            state.apply(event)
            message = state.messages[-1] if len(state.messages) > len(before) else None
            if kind == "turn/start":
                mode = chosen.data["mode"] if (chosen := state.latest.get("sandbox/mode")) else None
                turns.append(_Turn(notes=dict(turns[-1].notes), sandbox=mode) if turns else _Turn())
            elif kind in ("compaction/prune", "compaction/summary"):
                compactions.append(event)
            elif request is not None:
                turns[-1].steps.append(_Step(request, event, message, compactions))
                compactions = []
            elif kind in ("approval/asked", "question/asked"):
                asked[facts["id"]] = facts["call_id"]
            elif turns:
                _take(turns[-1], event, message, asked, is_first=len(turns) == 1)
        except (LookupError, TypeError, ValueError, AttributeError) as error:
            raise AgentError(f"Event {event.seq} of {path} is damaged: {error!r}.", "INVALID_EXPORT") from None
    if not any(turn.steps for turn in turns):
        raise AgentError(f"{path} has no answer of a model, so there is nothing to replay.", "INVALID_EXPORT")
    return stored.info.workspace, turns


def _take(turn: _Turn, event: Event, message: Message | None, asked: dict[str, str], *, is_first: bool) -> None:
    kind, facts, step = event.type, event.data, turn.steps[-1] if turn.steps else None
    if kind == "user/message" and message and facts.get("note"):
        turn.notes[facts["source"]] = message.text
    elif kind == "user/message" and message:
        (step or turn).sent.append((message, facts.get("source")))
    elif kind == "tool/result" and step and message and (block := message.content[0]).type == "tool-result":
        step.results[facts["call_id"]] = ToolResult(block.content, facts["error"], facts.get("meta"))
    elif kind == "approval/decided" and step and facts["outcome"] != "remembered":
        known = facts["outcome"] in ("once", "session", "refused")
        step.answers[asked[facts["id"]]].append(Decision(facts["outcome"], facts["reason"]) if known else None)
    elif kind == "question/answered" and step:
        step.answers[asked[facts["id"]]].append(facts["answer"])
    elif kind == "session/settings" and not is_first:
        turn.settings = {name: value for name, value in facts.items() if name != "system"}
    elif kind == "sandbox/mode" and not is_first and step is None:
        turn.sandbox = facts["mode"]
    elif kind == "turn/end":
        turn.reason = facts["reason"]


class _Player(LlmAdapter):
    """Stands in for the model and the user."""

    supports = frozenset(get_args(Option))

    def __init__(
        self, agent: Agent, name: str, workspace: str | None, recorded: set[str], ignore: Sequence[str]
    ) -> None:
        self.recorded = recorded
        self._agent, self._name = agent, name
        self._moved = (workspace, agent.workspace) if workspace and agent.workspace else None
        self._ignore = list(map(re.compile, (_KEPT_OUTPUT, *ignore)))
        self._turn, self._failure = _Turn(), ""
        self._step: _Step | None = None

    async def play(self, turn: _Turn, output: Any) -> RunResult[Any]:
        __tracebackhide__ = True
        agent, self._turn = self._agent, turn
        # Plugins send their own messages again. One with a source is the prompt only if there is no other.
        said = [(message, source) for message, source in turn.sent if source in (None, "inject")] or turn.sent[-1:]
        if not said:
            raise ReplayError(f"{self._name}: turn {agent.session.transcript.turn + 1} has no prompt to send again.")
        for message, _ in said[:-1]:
            agent.inject(*self._parts(message))
        if turn.settings is not None:
            agent.settings = turn.settings  # type: ignore[assignment]
        if turn.sandbox is not None and (permissions := agent.ctx.get("permissions")):
            await permissions.set_mode(agent, turn.sandbox)
        ended = "the turn ended"
        try:
            result: RunResult[Any] = await agent.run(*self._parts(said[-1][0]), output=output)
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
        if (expected := self._render(step.request)) != (actual := self._render(options)):
            await self._stop(f"{self._where}: the request is not the recorded one.\n{_diff(expected, actual)}")
        for message, source in step.sent:
            if source in (None, "inject"):
                (self._agent.inject if source else self._agent.steer)(*self._parts(message))
        blocks, facts = self._parts(step.message) if step.message else [], step.reply.data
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

    def _parts(self, message: Message) -> list[Any]:
        """A message's blocks, with tool calls aimed at this run's workspace."""
        old, new = (json.dumps(path, ensure_ascii=False)[1:-1] for path in self._moved or ("", ""))
        return [
            replace(block, arguments=_swap(block.arguments, old, new)) if block.type == "tool-call" and old else block
            for block in message.content
        ]

    def _render(self, request: GenerateOptions) -> list[str]:
        """A request as texts: one for each setting, tool and message."""
        header = [f"{name}: {_json(getattr(request, name))}" for name in _SETTINGS]
        header.append(f"[system]\n{request.system or ''}")
        header += [f"[tool {tool.name}]\n{tool.description}\n{_json(tool.parameters)}" for tool in request.tools]
        return [*map(self._steady, header), *(message.derived(self._message) for message in request.messages)]

    def _message(self, message: Message) -> str:
        return sys.intern(self._steady("\n".join([f"[{message.role}]", *map(_block, message.content)])))

    def _steady(self, text: str) -> str:
        for path in sorted(self._moved or (), key=len, reverse=True):
            text = _swap(text, path, "<workspace>")
        for pattern in self._ignore:
            text = pattern.sub("<ignored>", text)
        return text


def _json(value: object) -> str:
    return json.dumps(value, indent=2, ensure_ascii=False, sort_keys=True, default=repr)


def _swap(text: str, folder: str, other: str) -> str:
    return re.sub(rf"(?<![\w.-]){re.escape(folder)}(?![\w-])", lambda _: other, text) if folder in text else text


def _block(block: Any) -> str:
    if block.type == "tool-call":
        return f"call {block.name} {block.arguments}"
    if block.type == "tool-result":
        return "\n".join(["error:" if block.is_error else "result:", *map(_block, block.content)])
    if block.type == "image":
        return f"{block.media_type} {hashlib.sha256(block.data).hexdigest()[:16]}"
    return f"reasoning: {block.text}" if block.type == "reasoning" else str(block.text)


def _diff(expected: list[str], actual: list[str]) -> str:
    """Only the texts that differ are compared by line, each under its first line."""
    lines = ["--- recorded", "+++ now"]
    for tag, *bounds in difflib.SequenceMatcher(None, expected, actual).get_opcodes():
        if tag != "equal":
            old, new = expected[bounds[0] : bounds[1]], actual[bounds[2] : bounds[3]]
            before, after = ("\n".join(texts).replace("\r", "\\r").split("\n") if texts else [] for texts in (old, new))
            heading = "@@ " + (old or new)[0].partition("\n")[0].partition(":")[0]
            changes = islice(difflib.unified_diff(before, after, lineterm="", n=2), 2, _SHOWN_LINES)
            lines += [heading if line.startswith("@@") else line for line in changes]
    return "\n".join(lines[:_SHOWN_LINES] + ["(and more)"] * (len(lines) > _SHOWN_LINES))
