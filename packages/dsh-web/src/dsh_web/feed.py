"""Server-sent events. A reader is sent the difference from what it has, whenever it is ready for more."""

import asyncio
import logging
from collections.abc import AsyncGenerator, Awaitable, Callable
from contextlib import aclosing, suppress

import anyio
from dsh_llm import well_formed
from pydantic_core import to_json
from starlette.responses import StreamingResponse
from starlette.types import Receive, Scope, Send

from .http import Json
from .hub import Hub
from .room import Room
from .state import measure, spending_mark, state_of
from .thread import rendered

PAGE_ITEMS = 60

_TICK_SECONDS = 0.03
_HEARTBEAT_SECONDS = 15


class EventStream(StreamingResponse):
    def __init__(self, hub: Hub, room: Room | None, news: Callable[[], Awaitable[bytes]]) -> None:
        self._frames = _frames(hub, room, news)
        super().__init__(self._frames, media_type="text/event-stream", headers={"x-accel-buffering": "no"})

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with aclosing(self._frames):
            await super().__call__(scope, receive, send)


async def _frames(hub: Hub, room: Room | None, news: Callable[[], Awaitable[bytes]]) -> AsyncGenerator[bytes, None]:
    with hub.watch(room) as changed:
        while not hub.closed:
            changed.clear()
            if frame := await news():
                yield frame
            if room is not None and room.deleted and not changed.is_set():
                return
            # The more turns run, the less often each is drawn, so that drawing never starves them.
            await anyio.sleep(_TICK_SECONDS * (1 + len(hub.running) / 10))
            with suppress(TimeoutError):
                await asyncio.wait_for(changed.wait(), _HEARTBEAT_SECONDS)
            if not changed.is_set():
                yield b":\n\n"


def log_stream(hub: Hub, room: Room, start: int) -> EventStream:
    """Each event of the log from `start` on."""

    async def news() -> bytes:
        nonlocal start
        events = room.events[start:]
        start += len(events)
        return b"".join(b"id: %d\ndata: %s\n\n" % (event.seq, to_json(event)) for event in events)

    return EventStream(hub, room, news)


class View:
    """What one page has been sent. Its first frame is whole, so a page that reconnects just starts again."""

    def __init__(self, hub: Hub, room: Room | None) -> None:
        self._hub = hub
        self._room = room
        self._sent: Json = {}
        self._seen: int | None = None
        self._draft = (0, 0, 0)
        self._measuring = False

    async def news(self) -> bytes:
        room = self._room
        now: Json = {"news": self._hub.news, "state": room and state_of(room)}
        frame = {name: value for name, value in now.items() if value != self._sent.get(name)}
        self._sent |= now
        if room is not None:
            frame |= self._draft_news(room) | self._item_news(room)
            if spending_mark(room) != room.spending_at and not self._measuring:
                self._measuring = True
                room.ctx.spawn(self._measure, room)
        if any(item["kind"] == "assistant" for item in frame.get("items", ())):
            await anyio.to_thread.run_sync(rendered, frame["items"])
        return b"data: %s\n\n" % to_json(frame, inf_nan_mode="null") if frame else b""

    async def _measure(self, room: Room) -> None:
        try:
            await measure(room)
        except Exception:
            logging.getLogger("dsh.web").exception("The usage of session %s could not be added up.", room.id)
            room.spending_at = spending_mark(room)
        finally:
            self._measuring = False

    def _item_news(self, room: Room) -> Json:
        thread, seen = room.thread, self._seen
        self._seen = len(thread.changes)
        changed = sorted(set(thread.changes[seen:])) if seen is not None else []
        if seen is None or len(changed) > PAGE_ITEMS * 2:
            return {"reset": True, "items": thread.items[-PAGE_ITEMS:]}
        return {"items": [thread.items[index] for index in changed]} if changed else {}

    def _draft_news(self, room: Room) -> Json:
        if (draft := room.thread.draft) is None:
            return {"draft": None} if self._sent.pop("draft", None) else {}
        draft.settle()
        if draft.behind:
            room.touch()
        _, blocks, thoughts = self._draft if self._draft[0] == draft.id else (0, 0, 0)
        self._draft = draft.id, len(draft.blocks), len(draft.thoughts)
        now = {"id": draft.id, "tail": draft.tail, "calling": well_formed(draft.calling), "chars": draft.call_chars}
        more = {"blocks": draft.blocks[blocks:], "thoughts": well_formed("".join(draft.thoughts[thoughts:]))}
        if now == self._sent.get("draft") and not any(more.values()):
            return {}
        self._sent["draft"] = now
        return {"draft": now | more}
