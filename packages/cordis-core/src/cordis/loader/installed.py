"""What the installed distributions offer, by entry point."""

from collections import defaultdict
from importlib.metadata import EntryPoint, distributions, entry_points

from ..errors import ConfigError

PLUGINS = "cordis.plugins"
BUNDLES = "cordis.bundles"


class Installed:
    """One scan of the entry points. Nothing is imported until it is asked for."""

    def __init__(self) -> None:
        self._all = entry_points()
        self._groups: dict[str, dict[str, list[EntryPoint]]] = {}

    @property
    def groups(self) -> set[str]:
        return self._all.groups

    def group(self, group: str) -> dict[str, list[EntryPoint]]:
        if group not in self._groups:
            named = defaultdict(list)
            for entry in self._all.select(group=group):
                named[entry.name].append(entry)
            self._groups[group] = dict(sorted(named.items()))
        return self._groups[group]

    def load(self, group: str, name: str) -> object:
        first, *others = self.group(group)[name]
        if others:
            raise ConfigError(f"{name!r} is offered by both {self.packages(group, name)}. Uninstall one.")
        return first.load()

    def has(self, distribution: str) -> bool:
        return any(True for _ in distributions(name=distribution))

    def packages(self, group: str, name: str) -> str:
        """The distributions that offer a name, for messages."""
        found = (entry.dist for entry in self.group(group)[name])
        return " and ".join(sorted(f"{dist.name} {dist.version}" for dist in found if dist))
