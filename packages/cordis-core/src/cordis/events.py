"""Typed events. An event object carries its name, how it is dispatched, and its signature."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from operator import attrgetter
from typing import TYPE_CHECKING, Any, Generic, TypeAlias, TypeVar, TypeVarTuple

if TYPE_CHECKING:
    from .fiber import Fiber

Args = TypeVarTuple("Args")
R = TypeVar("R")

Next: TypeAlias = Callable[..., R]
"""The rest of a waterfall. `next()` passes the arguments on; `next(*args)` replaces them."""


class Event:
    """What the four kinds of event have in common."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.name!r})"


class Emit(Event, Generic[*Args]):
    """A synchronous notice. A listener that raises is reported, and the others still run."""


class Parallel(Event, Generic[*Args]):
    """All listeners run at once and to the end; their failures are then raised together."""


class Serial(Event, Generic[*Args, R]):
    """Listeners run in turn, until one returns something other than `None` or `False`."""


class Waterfall(Event, Generic[*Args, R]):
    """Middleware. Listeners get `(*args, next)`; the first registered is outermost."""


@dataclass(frozen=True, slots=True, eq=False)
class Listener:
    call: Callable[..., Any]
    owner: Fiber
    rank: int


_by_rank = attrgetter("rank")


class Scope:
    """A set of listeners. An event is heard in the scope that sends it and in those above."""

    def __init__(self, parent: Scope | None = None) -> None:
        self.lineage: tuple[Scope, ...] = (*parent.lineage, self) if parent else (self,)
        """From the outermost scope to this one."""
        self._listeners: dict[str, set[Listener]] = {}

    def _add(self, event: Event, listener: Listener) -> None:
        self._listeners.setdefault(event.name, set()).add(listener)

    def _remove(self, event: Event, listener: Listener) -> None:
        self._listeners[event.name].remove(listener)

    def _hearing(self, event: Event) -> list[Listener]:
        """A snapshot, so that listeners may come and go during a dispatch."""
        found: list[Listener] = []
        for scope in self.lineage:
            found += scope._listeners.get(event.name, ())
        if len(found) > 1:
            found.sort(key=_by_rank)
        return found
