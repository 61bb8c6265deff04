"""The context: a plugin's handle on services, effects and events."""

from __future__ import annotations

import inspect
from collections.abc import AsyncIterator, Awaitable, Callable, Iterable, Iterator, Mapping
from contextlib import asynccontextmanager
from typing import TYPE_CHECKING, Any, TypeVar, overload

import anyio

from .effects import Effect, Undo
from .errors import CordisError, ServiceError, suggest
from .events import Args, Emit, Event, Listener, Next, Parallel, R, Scope, Serial, Waterfall
from .fiber import Fiber
from .kernel import Kernel
from .plugins import Plugin
from .registry import Provision, Slot
from .service import Service, key_of

S = TypeVar("S", bound=Service)

_NOTHING = Plugin.of(lambda ctx: None)


class Context:
    """What `apply` receives. All that is done through it is undone when its plugin unloads.

    Services are attributes. For types, subclass it with annotations only: `llm: Llm`.
    """

    __slots__ = ("_kernel", "_realms", "fiber", "scope")

    def __init__(self, kernel: Kernel, fiber: Fiber, realms: Mapping[str, object], scope: Scope) -> None:
        self._kernel = kernel
        self._realms = realms
        self.fiber = fiber
        """The plugin whose context this is."""
        self.scope = scope
        """Where its listeners are kept, and its events are sent."""

    def __repr__(self) -> str:
        return f"<Context of {self.fiber.name}>"

    # Plugins.

    def plugin(self, plugin: object, config: object = None, *, name: str | None = None) -> Fiber:
        """Mount a child plugin. It loads, after this returns, once all that it injects is there."""
        return self._mount(Plugin.of(plugin), config, name, self.scope)

    def inject(self, services: Iterable[str | type[Service]], apply: Callable[[Any], object]) -> Fiber:
        """Run `apply` as a child plugin that comes and goes with these services."""
        return self.plugin(Plugin.of(apply).needing(services))

    async def scoped(self, name: str) -> Context:
        """A child context with listeners of its own. Like the root, it needs no `inject` to use a service.

        End it with `child.fiber.dispose()`.
        """
        return (await self._mount(_NOTHING, None, name, Scope(self.scope))).ctx

    def isolate(self, service: str | type[Service], label: str | None = None) -> Context:
        """A context in which `service` has a slot of its own. Equal labels share one."""
        realms = {**self._realms, key_of(service): object() if label is None else label}
        return Context(self._kernel, self.fiber, realms, self.scope)

    async def settled(self) -> None:
        """Wait until no plugin in the tree is loading or unloading. Not for use inside `apply`."""
        await self._kernel.settled()

    def _mount(self, plugin: Plugin, config: object, name: str | None, scope: Scope) -> Fiber:
        fiber = Fiber(self._kernel, self.fiber, plugin, config, name or plugin.name)
        fiber._begin(Context(self._kernel, fiber, self._realms, scope))
        return fiber

    # Services.

    def provide(self, key: str, value: object) -> Effect:
        """Offer `value` as `ctx.<key>`. Others see it only while this plugin is active."""
        if hasattr(Context, key) or key.startswith("_") or not key.isidentifier():
            raise CordisError(f"{key!r} cannot be a service key: `ctx.{key}` would not reach it.", code="INVALID_KEY")
        return self.fiber._provide(self._slot(key), value)

    # A class is typed as a callable here, because mypy refuses an abstract one as `type[S]`.
    @overload
    def get(self, service: Callable[..., S]) -> S | None: ...
    @overload
    def get(self, service: str) -> Any: ...
    def get(self, service: Any) -> Any:
        """An optional service, or `None`. It needs no `inject`, so ask again at each use."""
        provision = self._kernel.registry.find(self._slot(key_of(service)))
        return None if provision is None else self._view(provision)

    @overload
    def __getitem__(self, service: Callable[..., S]) -> S: ...
    @overload
    def __getitem__(self, service: str) -> Any: ...
    def __getitem__(self, service: Any) -> Any:
        """A service that this plugin, or one that mounted it, injects or provides."""
        key = key_of(service)
        slot = self._slot(key)
        fiber: Fiber | None = self.fiber
        while fiber is not None:
            if provision := fiber._held.get(slot) or fiber._provided.get(slot):
                return self._view(provision)
            fiber = fiber.parent
        provision = self._kernel.registry.find(slot)
        if provision is not None and self.fiber.plugin is _NOTHING:
            return self._view(provision)
        if key in self.fiber.plugin.inject:
            problem = f"{self.fiber.name!r} used ctx.{key} while it was {self.fiber.state}."
        elif provision is not None:
            problem = f"{self.fiber.name!r} uses ctx.{key} without declaring it. Add {key!r} to its `inject`."
        else:
            problem = f"No plugin provides ctx.{key}.{suggest(key, self._kernel.registry.keys())}"
        raise ServiceError(problem, code="NO_SERVICE")

    if not TYPE_CHECKING:  # Hidden, so that a misspelt service is a type error.

        def __getattr__(self, key):
            if key.startswith("_"):
                raise AttributeError(key)
            return self[key]

    def _slot(self, key: str) -> Slot:
        return key, self._realms.get(key)

    def _view(self, provision: Provision) -> object:
        value = provision.value
        return value._seen_by(self) if isinstance(value, Service) else value

    # Effects.

    def defer(self, undo: Undo) -> Effect:
        """Call `undo`, which may be async, when this plugin unloads."""
        return self.fiber._defer(undo)

    def effect(self, setup: Callable[[], Undo | Iterator[None]]) -> Effect:
        """Run `setup` now. It returns its undo, or is a generator: set up, `yield`, tear down."""
        # Listed first, so that an inactive plugin is refused before anything is done.
        effect = self.defer(lambda: undo())
        try:
            made = setup()
            if isinstance(made, Iterator):
                next(made)
                undo: Undo = lambda: next(made, None)  # noqa: E731
            elif callable(made):
                undo = made
            else:
                raise TypeError("An effect's setup must return its undo function, or be a generator.")
        except BaseException:
            effect.release()
            raise
        return effect

    def spawn(self, function: Callable[[*Args], Awaitable[object]], *args: *Args) -> Effect:
        """Run a background task until this plugin unloads. If it raises, the plugin fails."""
        return self.fiber._spawn(function, args)

    # Events.

    @overload
    def on(
        self, event: Emit[*Args] | Parallel[*Args], listener: Callable[[*Args], object], *, prepend: bool = ...
    ) -> Effect: ...
    @overload
    def on(
        self,
        event: Serial[*Args, R],
        listener: Callable[[*Args], Awaitable[R | None] | R | None],
        *,
        prepend: bool = ...,
    ) -> Effect: ...
    @overload
    def on(
        self, event: Waterfall[*Args, R], listener: Callable[[*Args, Next[R]], R], *, prepend: bool = ...
    ) -> Effect: ...
    def on(self, event: Event, listener: Callable[..., Any], *, prepend: bool = False) -> Effect:
        """Listen until this plugin unloads. Listeners run in the order of registration."""
        _expect(event, Event)
        if isinstance(event, Emit) and inspect.iscoroutinefunction(listener):
            raise TypeError(f"{event!r} awaits nothing: use a plain function, and ctx.spawn for async work.")
        rank = next(self._kernel.ranks)
        entry = Listener(listener, self.fiber, -rank if prepend else rank)
        effect = self.defer(lambda: self.scope._remove(event, entry))
        self.scope._add(event, entry)
        return effect

    def emit(self, event: Emit[*Args], *args: *Args) -> None:
        """Tell every listener, now."""
        for listener in self._hearing(event, Emit):
            try:
                listener.call(*args)
            except Exception as error:
                listener.owner._report(error)

    async def parallel(self, event: Parallel[*Args], *args: *Args) -> None:
        """Run all listeners at once. Raises an `ExceptionGroup` of their failures."""
        errors: list[Exception] = []

        async def run(listener: Listener) -> None:
            try:
                await _call(listener, args)
            except Exception as error:
                errors.append(error)

        async with anyio.create_task_group() as tasks:
            for listener in self._hearing(event, Parallel):
                tasks.start_soon(run, listener)
        if errors:
            raise ExceptionGroup(f"Listeners of {event.name!r} failed", errors)

    async def serial(self, event: Serial[*Args, R], *args: *Args) -> R | None:
        """Ask listeners in turn; the first answer other than `None` or `False` is returned."""
        for listener in self._hearing(event, Serial):
            answer: R | None = await _call(listener, args)
            if answer is not None and answer is not False:
                return answer
        return None

    def waterfall(self, event: Waterfall[*Args, R], default: Callable[[*Args], R], *args: *Args) -> R:
        """Call `default` through the listeners. Await the result if the event's is awaitable."""
        return _descend(self._hearing(event, Waterfall), default, args)

    def _hearing(self, event: Event, mode: type[Event]) -> list[Listener]:
        _expect(event, mode)
        return self.scope._hearing(event)


def _expect(event: object, mode: type[Event]) -> None:
    if not isinstance(event, mode):
        raise TypeError(f"Expected a cordis.{mode.__name__} object, not {event!r}.")


def _descend(listeners: list[Listener], default: Callable[..., R], args: tuple[object, ...]) -> R:
    # Not a closure that calls itself: that cycle would keep an abandoned stream open until a collection.
    if not listeners:
        return default(*args)
    result: R = listeners[0].call(*args, lambda *new: _descend(listeners[1:], default, new or args))
    return result


async def _call(listener: Listener, args: tuple[object, ...]) -> Any:
    result = listener.call(*args)
    return await result if inspect.isawaitable(result) else result


@asynccontextmanager
async def open_context() -> AsyncIterator[Context]:
    """The root of a plugin tree. Leaving the block unloads everything, even when cancelled."""
    raised: BaseException | None = None
    async with anyio.create_task_group() as tasks:
        kernel = Kernel(tasks)
        root = Fiber(kernel, None, _NOTHING, None, "root")
        root._begin(Context(kernel, root, {}, Scope()))
        try:
            await root
            yield root.ctx
        except BaseException as error:
            raised = error  # Raised outside the task group, which would wrap it in an ExceptionGroup.
        root.dispose()
        for fiber in kernel.busy:
            fiber._interrupt()
    if raised is not None:
        raise raised
