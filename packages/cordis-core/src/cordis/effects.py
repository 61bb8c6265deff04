"""Reversible effects, and the stack that undoes a plugin's effects newest first."""

from __future__ import annotations

import inspect
from collections.abc import Awaitable, Callable, Generator
from typing import Any, Self

import anyio

Undo = Callable[[], object]


class Effect:
    """Something that a plugin did. It is undone once: by `dispose`, or when the plugin unloads."""

    __slots__ = ("_done", "_stack", "_undo")

    def __init__(self, stack: EffectStack, undo: Undo) -> None:
        self._stack = stack
        self._undo: Undo | None = undo
        self._done: anyio.Event | None = None

    def dispose(self) -> Self:
        """Undo it now. Await the result to wait for an asynchronous undo."""
        undo, self._undo = self._undo, None
        if undo is None:
            return self
        result = None
        try:
            result = undo()
        except Exception as error:
            self._stack.report(error)
        if inspect.isawaitable(result):
            self._done = anyio.Event()
            self._stack.start(self._finish, result, self._done)
        else:
            self._stack.forget(self)
        return self

    def __await__(self) -> Generator[Any, None, None]:
        if self._done is not None:
            yield from self._done.wait().__await__()

    def release(self) -> None:
        """Drop the effect without undoing it, because it has ended by itself."""
        if self._undo is not None:
            self._undo = None
            self._stack.forget(self)

    async def _finish(self, undoing: Awaitable[object], done: anyio.Event) -> None:
        try:
            await undoing
        except Exception as error:
            self._stack.report(error)
        finally:
            self._stack.forget(self)
            done.set()


class EffectStack:
    """A fiber's effects. One stays listed until its undo has ended, so unloading waits for it."""

    def __init__(self, start: Callable[..., None], report: Callable[[Exception], None]) -> None:
        self.start = start
        self.report = report
        self._effects: dict[Effect, None] = {}

    def push(self, undo: Undo) -> Effect:
        effect = Effect(self, undo)
        self._effects[effect] = None
        return effect

    def forget(self, effect: Effect) -> None:
        self._effects.pop(effect, None)

    async def unwind(self) -> None:
        while self._effects:
            await self._effects.popitem()[0].dispose()
