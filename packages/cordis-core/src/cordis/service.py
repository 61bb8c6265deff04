"""Services: objects that one plugin provides and others inject."""

from __future__ import annotations

from collections.abc import AsyncIterator, Awaitable, Sequence
from typing import TYPE_CHECKING, ClassVar, Self

if TYPE_CHECKING:
    from .context import Context


class Service:
    """A plugin that provides itself as `ctx.<key>`.

    Each reader gets a view that shares the service's state and knows who is reading. Register
    through `self.caller`, so that the registration goes when that plugin does; use `self.ctx`
    for the service's own dependencies.
    """

    __slots__ = ("__dict__", "__weakref__", "caller")

    key: ClassVar[str]
    """Its name on `ctx`."""
    inject: ClassVar[Sequence[str | type[Service]]] = ()
    """The services that it needs."""

    def __init__(self, ctx: Context) -> None:
        self.ctx = ctx
        self.caller = ctx
        """The context of the plugin that is calling."""

    def setup(self) -> Awaitable[None] | AsyncIterator[None] | None:
        """Override as a coroutine, or as an async generator: set up, `yield`, tear down."""
        return None

    def _seen_by(self, caller: Context) -> Self:
        view = object.__new__(type(self))
        view.__dict__ = self.__dict__
        view.caller = caller
        return view

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Service) and other.__dict__ is self.__dict__

    def __hash__(self) -> int:
        return id(self.__dict__)


def key_of(service: str | type[Service]) -> str:
    return service if isinstance(service, str) else service.key
