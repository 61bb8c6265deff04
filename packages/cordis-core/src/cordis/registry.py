"""Who provides each service, and who waits for it or is using it."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import TYPE_CHECKING

import anyio

from .errors import CordisError

if TYPE_CHECKING:
    from .fiber import Fiber

Slot = tuple[str, object]
"""A service's key, and its realm: `None` unless it is isolated."""


@dataclass(slots=True, eq=False)
class Provision:
    """One service as provided by one activation of one fiber."""

    slot: Slot
    value: object
    owner: Fiber
    live: bool = False
    _users: set[Fiber] = field(default_factory=set)
    _unused: anyio.Event | None = None

    def hold(self, user: Fiber) -> None:
        self._users.add(user)

    def release(self, user: Fiber) -> None:
        self._users.discard(user)
        if not self._users and self._unused is not None:
            self._unused.set()

    async def drained(self) -> None:
        if self._users:
            self._unused = self._unused or anyio.Event()
            await self._unused.wait()


class Registry:
    def __init__(self) -> None:
        self._provisions: dict[Slot, Provision] = {}
        self._watchers: dict[Slot, dict[Fiber, None]] = {}

    def find(self, slot: Slot) -> Provision | None:
        provision = self._provisions.get(slot)
        return provision if provision is not None and provision.live else None

    def keys(self) -> list[str]:
        return [key for (key, _), provision in self._provisions.items() if provision.live]

    def add(self, provision: Provision) -> None:
        taken = self._provisions.get(provision.slot)
        if taken is not None and not taken.owner.leaving:
            raise CordisError(
                f"Service {provision.slot[0]!r} is already provided by {taken.owner.name!r}. "
                "Disable one of the two, or isolate them.",
                code="DUPLICATE_SERVICE",
            )
        if taken is not None:
            self.withdraw(taken)
        self._provisions[provision.slot] = provision

    def publish(self, provision: Provision) -> None:
        if self._provisions.get(provision.slot) is provision:
            provision.live = True
            self._notify(provision.slot)

    def withdraw(self, provision: Provision) -> None:
        if self._provisions.get(provision.slot) is provision:
            del self._provisions[provision.slot]
            provision.live = False
            self._notify(provision.slot)

    def watch(self, slot: Slot, fiber: Fiber) -> None:
        self._watchers.setdefault(slot, {})[fiber] = None

    def unwatch(self, slot: Slot, fiber: Fiber) -> None:
        del self._watchers[slot][fiber]
        if not self._watchers[slot]:
            del self._watchers[slot]

    def _notify(self, slot: Slot) -> None:
        for fiber in self._watchers.get(slot, ()):
            fiber._wake()
