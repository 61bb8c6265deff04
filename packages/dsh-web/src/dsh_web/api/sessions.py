"""Find, read, change and export sessions."""

from contextlib import nullcontext
from dataclasses import asdict

import anyio
from dsh_agent import AgentError, SessionInfo, to_jsonl, to_markdown
from dsh_base import sandbox_of, set_sandbox
from dsh_workspace import image_type
from starlette.requests import Request
from starlette.responses import Response

from ..feed import PAGE_ITEMS, EventStream, View, log_stream
from ..http import Body, Json, answer, number, read, route
from ..hub import Hub
from ..room import Room
from ..state import measure, state_of
from ..thread import rendered
from ..trace import request_before, timeline

_MAX_LISTED = 1000


class Choices(Body):
    model: str | None = None
    effort: str | None = None
    sandbox: str | None = None


class Changes(Choices):
    title: str | None = None


class Fork(Body):
    turns: int | None = None


async def room_of(hub: Hub, request: Request) -> Room:
    return await hub.open(request.path_params["id"])


async def choose(room: Room, choices: Choices) -> None:
    """By the same commands that a user can type."""
    agent = await room.wake(choices.model)
    try:
        if choices.model and choices.model != agent.model:
            await room.ctx.commands.run(agent, f"/model {choices.model}")
        if choices.effort and choices.effort != (agent.settings.get("reasoning_effort") or "default"):
            await room.ctx.commands.run(agent, f"/effort {choices.effort}")
        if choices.sandbox and choices.sandbox != sandbox_of(agent):
            await set_sandbox(agent, choices.sandbox)
    finally:
        room.touch()


def choices_of(room: Room) -> Choices:
    state = state_of(room)
    return Choices(model=state["model"], effort=state["effort"] or "default", sandbox=state["sandbox"])


async def _rename(room: Room, title: str) -> None:
    # Through the agent's own session, which then hears of it and need not be opened again.
    async with room.agent.session.writing() if room.agent else nullcontext():
        await room.ctx.sessions.rename(room.id, title)


async def fork_of(hub: Hub, room: Room, turns: int | None) -> Room:
    """A copy that goes on as the original would have."""
    info = await hub.ctx.sessions.fork(room.id, turns)
    fork = await hub.open(info.id)
    try:
        if room.agent is not None:
            await choose(fork, choices_of(room))
    finally:
        if info.title and not info.title.startswith("↳"):  # Or the list could not tell the two apart.
            await _rename(fork, f"↳ {info.title[:190]}")
        hub.announce("sessions")
    return fork


def _listed(hub: Hub, info: SessionInfo) -> Json:
    room = hub.rooms.get(info.id)
    return asdict(info) | {"busy": info.id in hub.running, "asking": bool(room and room.ask)}


async def index(hub: Hub, request: Request) -> object:
    limit = min(number(request, "limit", 100), _MAX_LISTED)
    if query := request.query_params.get("q", "").strip():
        hits = await hub.ctx.sessions.search(query, limit=limit)
        return [_listed(hub, hit.session) | {"snippet": hit.snippet} for hit in hits]
    return [
        _listed(hub, info) for info in await hub.ctx.sessions.list(limit=limit, offset=number(request, "offset", 0))
    ]


async def create(hub: Hub, request: Request) -> object:
    choices = await read(request, Choices)
    room = await hub.start(choices.model)
    await choose(room, choices.model_copy(update={"model": None}))
    return answer(state_of(room), 201)


async def show(hub: Hub, request: Request) -> object:
    room = await room_of(hub, request)
    await measure(room)
    return state_of(room)


async def change(hub: Hub, request: Request) -> object:
    room, changes = await room_of(hub, request), await read(request, Changes)
    if changes.model or changes.effort or changes.sandbox:
        await choose(room, changes)
    if changes.title is not None:
        await _rename(room, changes.title)
    return state_of(room)


async def delete(hub: Hub, request: Request) -> object:
    await hub.ctx.sessions.delete(request.path_params["id"])
    return Response(status_code=204)


async def fork(hub: Hub, request: Request) -> object:
    room, turns = await room_of(hub, request), (await read(request, Fork)).turns
    if turns is None and not any(event.type == "turn/end" for event in room.events):
        raise AgentError("A fork copies the turns that have ended, and none has yet.", "INVALID_TURN")
    return answer(state_of(await fork_of(hub, room, turns)), 201)


async def export(hub: Hub, request: Request) -> object:
    formats = {"md": (to_markdown, "text/markdown"), "jsonl": (to_jsonl, "application/jsonl")}
    if (suffix := request.query_params.get("format", "md")) not in formats:
        raise AgentError("`format` must be md or jsonl.", "INVALID_REQUEST")
    stored, (write, media_type) = await hub.ctx.sessions.read(request.path_params["id"]), formats[suffix]
    text = await anyio.to_thread.run_sync(lambda: "".join(write(stored)))
    return Response(text, 200, {"content-disposition": f'attachment; filename="{stored.info.id}.{suffix}"'}, media_type)


async def events(hub: Hub, request: Request) -> object:
    room, last = await room_of(hub, request), request.headers.get("last-event-id", "")
    start = int(last) + 1 if last.isdecimal() and len(last) < 13 else number(request, "from", 0)
    return (
        log_stream(hub, room, start)
        if "text/event-stream" in request.headers.get("accept", "")
        else room.events[start:]
    )


async def view(hub: Hub, request: Request) -> object:
    room = await hub.open(session) if (session := request.query_params.get("session")) else None
    return EventStream(hub, room, View(hub, room).news)


async def items(hub: Hub, request: Request) -> object:
    found = (await room_of(hub, request)).thread.items
    before = number(request, "before", len(found))
    return await anyio.to_thread.run_sync(rendered, found[max(0, before - PAGE_ITEMS) : before])


async def image(hub: Hub, request: Request) -> object:
    room = hub.rooms.get(request.path_params["id"]) or await room_of(hub, request)
    if (data := room.images.get(request.path_params["digest"])) is None:
        raise AgentError("This session has no such image.", "NOT_FOUND")
    return Response(data, media_type=image_type(data) or "application/octet-stream")


async def trace(hub: Hub, request: Request) -> object:
    turns = await anyio.to_thread.run_sync(timeline, (await room_of(hub, request)).events[:])
    return turns[max(0, len(turns) - number(request, "last", len(turns))) :]


async def sent(hub: Hub, request: Request) -> object:
    room, seq = await room_of(hub, request), request.path_params["seq"]
    encode = hub.ctx.sessions.create().encode
    found = await anyio.to_thread.run_sync(request_before, room.events[:seq], room.images, encode)
    if found is None or seq > len(room.events):
        raise AgentError(f"No request was sent before event {seq}.", "NOT_FOUND")
    return found


ROUTES = [
    route("GET", "/view", view),
    route("GET", "/sessions", index),
    route("POST", "/sessions", create),
    route("GET", "/sessions/{id}", show),
    route("PATCH", "/sessions/{id}", change),
    route("DELETE", "/sessions/{id}", delete),
    route("POST", "/sessions/{id}/fork", fork),
    route("GET", "/sessions/{id}/export", export),
    route("GET", "/sessions/{id}/events", events),
    route("GET", "/sessions/{id}/items", items),
    route("GET", "/sessions/{id}/images/{digest}", image),
    route("GET", "/sessions/{id}/trace", trace),
    route("GET", "/sessions/{id}/requests/{seq:int}", sent),
]
