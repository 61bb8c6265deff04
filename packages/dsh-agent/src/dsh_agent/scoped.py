"""Named registrations that are global, or belong to one agent."""

from typing import Generic, TypeVar

from cordis import Context, Effect, Scope

from .errors import AgentError

T = TypeVar("T")


class ScopedTable(Generic[T]):
    """What is added through an agent's context is seen by that agent alone, in place of a global of that name."""

    def __init__(self, noun: str) -> None:
        self._noun = noun
        self._tables: dict[Scope, dict[str, T]] = {}

    def add(self, owner: Context, name: str, value: T) -> Effect:
        scope = owner.scope
        if name in self._tables.get(scope, ()):
            raise AgentError(f"There is already a {self._noun} named {name!r}.", "DUPLICATE_NAME")

        def remove() -> None:
            del self._tables[scope][name]
            if not self._tables[scope]:
                del self._tables[scope]

        effect = owner.defer(remove)
        self._tables.setdefault(scope, {})[name] = value
        return effect

    def seen_from(self, ctx: Context) -> dict[str, T]:
        """Sorted by name, so that the order of loading never changes a request."""
        found: dict[str, T] = {}
        for scope in ctx.scope.lineage:
            found |= self._tables.get(scope, {})
        return {name: found[name] for name in sorted(found)}
