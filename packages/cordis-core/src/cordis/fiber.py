"""The life of one mounted plugin: wait for its services, load, unload, and again."""

from __future__ import annotations

import enum
import logging
from collections.abc import Awaitable, Callable, Generator
from contextvars import ContextVar
from typing import TYPE_CHECKING, Any, Self

import anyio

from .effects import Effect, EffectStack, Undo
from .errors import CordisError, explain
from .events import Emit
from .kernel import Kernel
from .plugins import Plugin
from .registry import Provision, Slot

if TYPE_CHECKING:
    from .context import Context

logger = logging.getLogger("cordis")

PLUGIN_ERROR: Emit[Fiber, Exception] = Emit("cordis/error")
"""A plugin failed to load, or its task, listener or cleanup raised. Unheard, it is logged."""

# Only to avoid waiting for oneself. Ownership of effects never comes from ambient state.
_transition: ContextVar[Fiber | None] = ContextVar("cordis_transition", default=None)


class State(enum.StrEnum):
    """Where a plugin is in its life. One that is `PENDING` waits for a service."""

    PENDING = "pending"
    LOADING = "loading"
    ACTIVE = "active"
    UNLOADING = "unloading"
    FAILED = "failed"
    DISPOSED = "disposed"


class Fiber:
    """One mount of a plugin. Await it to wait out its transition and to raise its error.

    All of its transitions run, one at a time, in a task of its own.
    """

    ctx: Context
    """The context that its plugin is given."""

    def __init__(self, kernel: Kernel, parent: Fiber | None, plugin: Plugin, config: object, name: str) -> None:
        self.name = name
        self.plugin = plugin
        self.parent = parent
        self.state = State.PENDING
        self.error: Exception | None = None
        """Why it failed, if it has."""
        self._kernel = kernel
        self._config = config
        self._effects = EffectStack(kernel.start, self._report)
        self._slots: list[Slot] = []
        self._provided: dict[Slot, Provision] = {}
        self._held: dict[Slot, Provision] = {}
        self._tried: list[Provision] | None = None
        self._disposing = False
        self._mount: Effect | None = None
        self._loading = anyio.CancelScope()
        self._woken = anyio.Event()
        self._rested: anyio.Event | None = None

    def __repr__(self) -> str:
        return f"<Fiber {self.name} {self.state}>"

    @property
    def missing(self) -> list[str]:
        """The injected services that nobody provides now."""
        return [slot[0] for slot in self._slots if self._kernel.registry.find(slot) is None]

    @property
    def provides(self) -> list[str]:
        """The services that it provides now."""
        return [key for key, _ in self._provided]

    @property
    def leaving(self) -> bool:
        """Whether it, or a plugin that mounted it, has been told to go."""
        return self._disposing or (self.parent is not None and self.parent.leaving)

    def dispose(self) -> Self:
        """Unmount for good. Await the result to wait until everything is undone."""
        self._disposing = True
        self._wake()
        return self

    def restart(self) -> Self:
        """Unload and load again, or try again after a failure."""
        self._tried = None
        self._wake()
        return self

    def update(self, config: object) -> Self:
        """Restart with new config. Bad config raises, and leaves the plugin as it was."""
        self.plugin.validate(config)
        self._config = config
        return self.restart()

    def __await__(self) -> Generator[Any, None, Self]:
        return self._settle().__await__()

    async def _settle(self) -> Self:
        caller = _transition.get()
        if caller is not None and caller in self._kernel.busy and caller._outlived_by(self):
            return self
        while self in self._kernel.busy:
            self._rested = self._rested or anyio.Event()
            await self._rested.wait()
        if self.error is not None and not self._disposing:
            raise self.error
        return self

    def _outlived_by(self, other: Fiber) -> bool:
        """Whether unloading `other` has to wait for this fiber."""
        seen, todo = {self}, [self]
        while todo:
            fiber = todo.pop()
            above = {fiber.parent or fiber, *(provision.owner for provision in fiber._held.values())}
            todo += above - seen
            seen |= above
        return other in seen

    # What a Context asks of its fiber.

    def _begin(self, ctx: Context) -> None:
        self.ctx = ctx
        if self.parent is not None:
            self._mount = self.parent._defer(self.dispose)
        self._slots = [ctx._slot(key) for key in dict.fromkeys(self.plugin.inject)]
        for slot in self._slots:
            self._kernel.registry.watch(slot, self)
        self._kernel.busy.add(self)
        self._kernel.start(self._live)

    def _defer(self, undo: Undo) -> Effect:
        if self.state in (State.UNLOADING, State.FAILED, State.DISPOSED):
            raise CordisError(f"{self.name!r} is {self.state} and can register nothing.", code="INACTIVE_EFFECT")
        return self._effects.push(undo)

    def _provide(self, slot: Slot, value: object) -> Effect:
        registry, provision = self._kernel.registry, Provision(slot, value, self)

        def withdraw() -> Awaitable[None]:
            registry.withdraw(provision)
            del self._provided[slot]
            return provision.drained()

        effect = self._defer(withdraw)
        try:
            registry.add(provision)
        except CordisError:
            effect.release()
            raise
        self._provided[slot] = provision
        if self.state is State.ACTIVE:
            registry.publish(provision)
        return effect

    def _spawn(self, function: Callable[..., Awaitable[object]], args: tuple[object, ...]) -> Effect:
        scope, ended = anyio.CancelScope(), anyio.Event()

        def stop() -> Awaitable[None]:
            scope.cancel()
            return ended.wait()

        async def run() -> None:
            _transition.set(None)
            try:
                with scope:
                    await function(*args)
            except Exception as error:
                if not scope.cancel_called and self.error is None:
                    self.error = error
                    self._wake()
                self._report(error)
            finally:
                effect.release()
                ended.set()

        effect = self._defer(stop)
        self._kernel.start(run)
        return effect

    def _report(self, error: Exception) -> None:
        listeners = self.ctx.scope._hearing(PLUGIN_ERROR)
        if not listeners:
            logger.error("Plugin %r: %s", self.name, explain(error), exc_info=error)
        for listener in listeners:
            try:
                listener.call(self, error)
            except Exception:
                logger.exception("A listener of %r raised", PLUGIN_ERROR.name)

    def _interrupt(self) -> None:
        """At shutdown, an `apply` that hangs must not hold the process."""
        if self.state is State.LOADING:
            self._loading.cancel()

    # The fiber's own task.

    def _wake(self) -> None:
        if self.state is not State.DISPOSED:
            self._kernel.busy.add(self)
            self._woken.set()

    def _rest(self) -> None:
        self._kernel.rest(self)
        if self._rested is not None:
            self._rested.set()
            self._rested = None

    async def _sleep(self) -> None:
        self._woken = anyio.Event()
        self._rest()
        try:
            await self._woken.wait()
        finally:
            self._kernel.busy.add(self)

    def _providers(self) -> list[Provision] | None:
        found = [provision for slot in self._slots if (provision := self._kernel.registry.find(slot))]
        return found if len(found) == len(self._slots) else None

    async def _live(self) -> None:
        _transition.set(self)
        while not self._disposing:
            providers = None if self.leaving else self._providers()
            if providers is None:
                self.state, self.error, self._tried = State.PENDING, None, None
            elif providers != self._tried:
                await self._activate(providers)
                continue
            await self._sleep()
        await self._unload()
        for slot in self._slots:
            self._kernel.registry.unwatch(slot, self)
        if self._mount is not None:
            self._mount.release()
        self.state = State.DISPOSED
        self._rest()

    async def _activate(self, providers: list[Provision]) -> None:
        self.state, self.error, self._tried = State.LOADING, None, providers
        self._held = {provision.slot: provision for provision in providers}
        for provision in providers:
            provision.hold(self)
        served = False
        try:
            with anyio.CancelScope() as self._loading:
                async with self.plugin.running(self.ctx, self._config):
                    try:
                        await self._serve(providers)
                        served = True
                    finally:
                        # Before a generator resumes: its resources outlive what was registered on them.
                        await self._unload()
        except (Exception, SystemExit) as raised:
            error = raised if isinstance(raised, Exception) else RuntimeError(f"It called sys.exit({raised.code!r}).")
            self.error = self.error if served else error
            self._report(error)
        await self._unload()
        for provision in providers:
            provision.release(self)
        self._held = {}
        self.state = State.PENDING if self.error is None else State.FAILED

    async def _serve(self, providers: list[Provision]) -> None:
        while (
            not self._disposing
            and self.error is None
            and self._tried is providers
            and all(provision.live for provision in providers)
        ):
            if self.state is State.LOADING:
                self.state = State.ACTIVE
                for provision in self._provided.values():
                    self._kernel.registry.publish(provision)
            await self._sleep()

    async def _unload(self) -> None:
        self.state = State.UNLOADING
        provided = list(self._provided.values())
        for provision in provided:
            self._kernel.registry.withdraw(provision)
        with anyio.CancelScope(shield=True):
            for provision in provided:
                await provision.drained()
            await self._effects.unwind()
