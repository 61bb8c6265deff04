"""Ask the user, from a tool. Every question and answer is logged, and with nobody to ask the answer is no."""

from __future__ import annotations

import secrets
from collections.abc import Sequence
from dataclasses import asdict, dataclass
from typing import TYPE_CHECKING, Literal
from weakref import WeakKeyDictionary

import anyio
from cordis import Serial
from dsh_llm import well_formed

from .errors import ToolError
from .tools.tool import ToolCall

if TYPE_CHECKING:
    from .agent import Agent


@dataclass(frozen=True, slots=True)
class Approval:
    """What a tool asks leave to do. A listener of `APPROVAL` shows it to the user."""

    id: str
    call_id: str
    tool: str
    reason: str
    subject: str
    """Exactly what would be run or changed."""
    kind: Literal["command", "diff", "text"]
    key: str
    """What allowing it for the session covers, in words that the user can be shown."""


@dataclass(frozen=True, slots=True)
class Decision:
    """The user's answer to an `Approval`."""

    outcome: Literal["once", "session", "refused"]
    reason: str = ""
    """Why it is refused, for the model."""


@dataclass(frozen=True, slots=True)
class Question:
    """What the model asks the user. A listener of `QUESTION` shows it."""

    id: str
    call_id: str
    text: str
    options: Sequence[str]
    """Suggestions; any text is an answer."""


APPROVAL: Serial[Agent, Approval, Decision] = Serial("approval/request")
"""A front end listens, shows the request, and returns the user's decision. It is asked one thing at a time."""
QUESTION: Serial[Agent, Question, str] = Serial("question/request")
"""The same for a question from the model."""

_floors: WeakKeyDictionary[Agent, anyio.Lock] = WeakKeyDictionary()


def _floor(agent: Agent) -> anyio.Lock:
    return _floors.setdefault(agent.lineage[-1], anyio.Lock())


def _allowed(agent: Agent) -> list[str]:
    last = agent.session.transcript.latest.get("approval/allowed")
    return list(last.data["keys"]) if last else []


async def approve(
    call: ToolCall,
    *,
    reason: str,
    subject: str,
    kind: Literal["command", "diff", "text"] = "text",
    key: str | None = None,
) -> None:
    """Return if the user allows this, and raise `ToolError` if not. `key` is the tool and subject by default."""
    agent, session, top = call.agent, call.agent.session, call.agent.lineage[-1]
    reason, subject, key = map(well_formed, (reason, subject, key or f"{call.name}: {subject}"))
    asked = Approval(secrets.token_hex(8), call.id, call.name, reason, subject, kind, key)
    async with _floor(agent):
        session.append("approval/asked", **asdict(asked))
        outcome, why = "cancelled", ""
        try:
            if key in _allowed(top):
                outcome = "remembered"
            else:
                await session.flush()
                decision = await agent.ctx.serial(APPROVAL, agent, asked)
                outcome, why = (decision.outcome, well_formed(decision.reason)) if decision else ("unavailable", "")
        finally:
            session.append("approval/decided", id=asked.id, outcome=outcome, reason=why)
        if outcome == "session":
            top.session.append("approval/allowed", keys=[*_allowed(top), key])
    if outcome == "unavailable":
        raise ToolError(
            f"This needs the user's approval ({reason.rstrip('.')}), and there is nobody to ask, so it was not done. "
            "Do not try it again. Go on without it, or say what you need.",
            "APPROVAL_UNAVAILABLE",
        )
    if outcome not in ("once", "session", "remembered"):
        raise ToolError(f"The user refused this, so it was not done.{why and f' They said: {why}'}", "APPROVAL_REFUSED")
    await session.flush()


async def ask_user(call: ToolCall, question: str, options: Sequence[str] = ()) -> str:
    """The user's answer. Raises `ToolError` if there is nobody to ask."""
    agent, answer = call.agent, None
    asked = Question(secrets.token_hex(8), call.id, well_formed(question), tuple(map(well_formed, options)))
    async with _floor(agent):
        agent.session.append("question/asked", **asdict(asked))
        try:
            await agent.session.flush()
            answer = await agent.ctx.serial(QUESTION, agent, asked)
        finally:
            agent.session.append("question/answered", id=asked.id, answer=answer and well_formed(answer))
    if answer is None:
        raise ToolError("There is nobody to ask. Choose what seems best, and say what you chose.", "NOBODY_TO_ASK")
    return answer
