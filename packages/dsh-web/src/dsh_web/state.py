"""How a session stands now, as JSON."""

from contextlib import suppress
from dataclasses import asdict

from cordis import CordisError
from dsh_agent import AgentError, Approval
from dsh_base import sandbox_of, spending
from dsh_llm import LlmError

from .http import Json
from .room import Room


def state_of(room: Room) -> Json:
    log, agent, ask = room.transcript, room.agent, room.ask
    started, todos = log.latest.get("turn/start"), log.latest.get("todo/write")
    kind = ask and ("approval" if isinstance(ask.request, Approval) else "question")
    return {
        "id": room.id,
        "title": log.title,
        "workspace": room.info.workspace,
        "parent": room.info.parent,
        "turns": log.turn,
        "model": agent.model if agent else started.data.get("model") if started else None,
        "effort": agent.settings.get("reasoning_effort") if agent else log.header.get("reasoning_effort"),
        "sandbox": sandbox_of(agent) if agent else None,
        "busy": room.busy,
        "elsewhere": room.elsewhere,
        "deleted": room.deleted,
        "queued": [message.text for message in log.queued.values()],
        "todos": todos.data["todos"] if todos else [],
        "ask": ask and {"type": kind, "session": ask.session, **asdict(ask.request)},
        "spending": room.spending,
    }


def spending_mark(room: Room) -> object:
    """It changes when the figures may have."""
    log = room.transcript
    compacted = log.latest.get("compaction/end")
    return len(log.spent), compacted and compacted.seq, room.agent and room.agent.model, room.elsewhere


async def measure(room: Room) -> None:
    """Bring `room.spending` up to date. It may wait for the price list or for a provider."""
    if room.info.parent is None and not room.elsewhere and not room.deleted:
        with suppress(AgentError, LlmError, CordisError):  # Its model or folder is gone; sending will say so.
            await room.wake()
    if (mark := spending_mark(room)) == room.spending_at:
        return
    room.spending = await spending(room.ctx, room.transcript, room.agent.model if room.agent else None)
    room.spending_at = mark
    room.touch()
