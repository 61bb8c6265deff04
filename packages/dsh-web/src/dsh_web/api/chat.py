"""Talk to a session's agent."""

from typing import Literal

from dsh_agent import Agent, AgentError, Approval, Decision, Prompt, Turn
from dsh_base import NEW_SESSION
from dsh_llm import ImageBlock
from dsh_workspace import image_type
from pydantic import Field
from starlette.requests import Request

from ..http import Body, Json, answer, problem_of, read, route
from ..hub import Hub
from ..room import Room
from ..state import state_of
from ..thread import text_of
from .sessions import choices_of, choose, fork_of, room_of

MAX_MESSAGE_BYTES = 32 << 20


class Envelope(Body):
    images: list[bytes] = Field(default_factory=list, max_length=20)
    queue: bool = False


class Letter(Envelope):
    text: str = ""
    wait: bool = False


class Redo(Body):
    seq: int
    text: str | None = None


class Line(Envelope):
    line: str


class Answer(Body):
    outcome: Literal["once", "session", "refused"] | None = None
    text: str = ""


async def _agent(room: Room) -> Agent:
    if room.elsewhere:
        raise AgentError.busy(room.id, "another process")
    return await room.wake()


async def _images(agent: Agent, given: list[bytes]) -> list[ImageBlock]:
    llm = agent.ctx.llm
    if given and not (await llm.resolve_model(*await llm.route(agent.model))).images:
        raise AgentError(f"{agent.model} cannot see images. Choose another model, or leave them out.", "UNSUPPORTED")
    images = []
    for position, data in enumerate(given, 1):
        if (media_type := image_type(data)) is None:
            raise AgentError(f"Image {position} is not a PNG, JPEG, GIF or WebP file.", "INVALID_REQUEST")
        images.append(ImageBlock(data, media_type))
    return images


async def _post(room: Room, text: str, envelope: Envelope) -> Turn:
    agent = await _agent(room)
    prompt: list[Prompt] = [*([text] if text.strip() else []), *await _images(agent, envelope.images)]
    turn = (agent.followup if envelope.queue else agent.steer)(*prompt)
    room.touch()
    return turn


async def send(hub: Hub, request: Request) -> object:
    room, letter = await room_of(hub, request), await read(request, Letter, MAX_MESSAGE_BYTES)
    turn = await _post(room, letter.text, letter)
    if not letter.wait:
        return answer({"session": room.id}, 202)
    await turn.ended.wait()
    return _outcome(turn)


def _outcome(turn: Turn) -> Json:
    result, error, stop = turn.result, turn.error, turn.stop
    return {
        "session": result.session_id,
        "reason": "error" if error else stop.reason if stop else "completed",
        "text": result.text,
        "steps": result.steps,
        "usage": result.usage,
        "error": problem_of(error) if error else None,
    }


async def stop(hub: Hub, request: Request) -> object:
    room = await room_of(hub, request)
    if room.elsewhere:
        raise AgentError.busy(room.id, "another process")
    if (agent := room.agent or hub.running.get(room.id)) is not None:
        agent.cancel()
        await agent.idle()
    return state_of(room)


async def reply(hub: Hub, request: Request) -> object:
    room, given = await room_of(hub, request), await read(request, Answer, 1 << 20)
    if (ask := room.ask) is None or ask.request.id != request.path_params["ask"] or ask.answered.is_set():
        raise AgentError("That has been answered already, or its turn has ended.", "NOT_ASKED")
    if isinstance(ask.request, Approval):
        if given.outcome is None:
            raise AgentError("An approval needs an `outcome`: once, session or refused.", "INVALID_REQUEST")
        ask.answer = Decision(given.outcome, given.text)
    elif given.text.strip():
        ask.answer = given.text
    else:
        raise AgentError("A question needs an answer in `text`.", "INVALID_REQUEST")
    ask.answered.set()
    return {"session": room.id}


async def redo(hub: Hub, request: Request) -> object:
    """Fork before a message's turn, and say again what the person had said in it up to that message."""
    room, redo = await room_of(hub, request), await read(request, Redo, MAX_MESSAGE_BYTES)
    said = [e for e in room.events[: max(0, redo.seq + 1)] if e.type == "user/message" and "source" not in e.data]
    if not said or said[-1].seq != redo.seq:
        raise AgentError(f"Event {redo.seq} is not a message from the user.", "INVALID_REQUEST")
    turn, texts, images = said[-1].data["turn"], list[str](), list[Prompt]()
    for event in (event for event in said if event.data["turn"] == turn):
        blocks = event.data["message"]["content"]
        edited = redo.text if event is said[-1] else None
        texts.append(text_of(event.data["message"]) if edited is None else edited)
        images += [ImageBlock(room.images[b["sha256"]], b["media_type"]) for b in blocks if b["type"] == "image"]
    text = "\n\n".join(text for text in texts if text.strip())
    if not text and not images:
        raise AgentError("The prompt is empty.", "EMPTY_PROMPT")
    if room.info.parent is None:
        await room.wake()  # If it cannot run, no fork is left behind.
    fork = await fork_of(hub, room, turn - 1)
    (await fork.wake(state_of(room)["model"])).followup(*filter(None, [text]), *images)
    return answer(state_of(fork), 201)


async def commands(hub: Hub, request: Request) -> object:
    agent = await (await room_of(hub, request)).wake()
    found = await hub.ctx.commands.of(agent)
    if (name := request.query_params.get("choices")) is None:
        return [{"name": command.name, "help": command.help} for command in found.values()]
    choices = await command.choices(agent) if (command := found.get(name)) and command.choices else ()
    return [{"name": choice, "help": about} for choice, about in choices]


async def run(hub: Hub, request: Request) -> object:
    room, typed = await room_of(hub, request), await read(request, Line, MAX_MESSAGE_BYTES)
    agent = await _agent(room)
    outcome, target = await hub.ctx.commands.run(agent, typed.line), room
    if outcome.session == NEW_SESSION:
        target = await hub.start(agent.model)
        await choose(target, choices_of(room))
    elif outcome.session is not None:
        target = await hub.open(outcome.session)
    if outcome.prompt is not None:
        await _post(target, outcome.prompt, typed)
    hub.announce("sessions")
    return {"text": outcome.text, "session": target.id, "sent": outcome.prompt is not None}


ROUTES = [
    route("POST", "/sessions/{id}/messages", send),
    route("POST", "/sessions/{id}/stop", stop),
    route("POST", "/sessions/{id}/answers/{ask}", reply),
    route("POST", "/sessions/{id}/redo", redo),
    route("GET", "/sessions/{id}/commands", commands),
    route("POST", "/sessions/{id}/commands", run),
]
