"""Say why rows are not running: the cause, where it was written, and what to do."""

from collections.abc import Collection, Iterator, Sequence
from contextlib import suppress
from functools import cache
from graphlib import CycleError, TopologicalSorter

from ..config import InvalidConfigError
from ..errors import near, suggest
from ..fiber import State
from ..plugins import Plugin
from .entry import Entry
from .importing import blame
from .installed import PLUGINS, Installed
from .layers import install_advice
from .located import locate
from .rows import Row


class Diagnosis:
    def __init__(self, installed: Installed, rows: Sequence[Row], entries: Collection[Entry]) -> None:
        self._installed = installed
        self._rows = rows
        self._entries = entries

    def problems(self) -> list[str]:
        """Set each entry's `problem`. Return the causes that must stop start-up, without their consequences."""
        failed, waiting = [], []
        for entry in self._entries:
            error = entry.error or (entry.fiber.error if entry.fiber else None)
            if entry.error is None:
                entry.problem = None
            if error is not None:
                entry.problem = entry.problem or self._failure(entry.row, error)
                failed.append(entry)
            elif entry.fiber is not None and entry.fiber.state is State.PENDING:
                waiting.append(entry)
        causes = list(self._explain_waits(waiting, failed))
        for group in (failed, causes, waiting):
            if found := [entry.problem for entry in group if entry.problem and not entry.row.optional]:
                return found
        return list(self._misspelt_realms())

    def _misspelt_realms(self) -> Iterator[str]:
        """Isolating a service that nobody has does nothing, and leaves the one that was meant shared."""
        fibers = [entry.fiber for entry in self._entries if entry.fiber]
        known = {key for fiber in fibers[:1] for key in fiber._kernel.registry.keys()}  # noqa: SIM118
        for row in self._rows:
            for key in row.isolate.keys() - known:
                if row.enabled and (meant := near(key, known)):
                    where = row.set_by["isolate"]
                    yield f"{where}: {row.id!r} isolates {key!r}, which nothing provides. Did you mean {meant!r}?"

    def _subject(self, row: Row) -> str:
        if row.optional and row.found_in:
            return f"{row.id!r}, from {self._installed.packages(row.found_in, row.name)}, is not loaded"
        return f"{next(iter(row.set_by.values())) if row.found_in else row.origin}: {row.id!r}"

    def _failure(self, row: Row, error: BaseException) -> str:
        if not isinstance(error, InvalidConfigError) or row.optional:
            return f"{self._subject(row)}: {blame(error, row)}"
        written = row.set_by.get("config", row.origin)
        patched = row.found_in is not None or row.replaced_config
        return "\n".join(
            f"{locate(row.config, issue.path, written)}: {row.id!r}: {issue.message}"
            + (" A patch replaces config whole: repeat the keys that you keep." if issue.missing and patched else "")
            for issue in error.issues
        )

    def _explain_waits(self, waiting: list[Entry], failed: list[Entry]) -> Iterator[Entry]:
        stuck = {
            (key, entry._realms.get(key)): entry
            for entry in (*failed, *waiting)
            if entry.plugin and (key := entry.plugin.provides)
        }
        needs = {e: {key: stuck.get((key, e._realms.get(key))) for key in e.fiber.missing} for e in waiting if e.fiber}
        absence = cache(lambda key: self._absence(key, waiting))
        for entry, providers in needs.items():
            absent = [key for key, provider in providers.items() if provider is None]
            reasons = [absence(key) for key in absent] or [
                f"It waits for the service {key!r}, whose row {provider.row.id!r} is not running."
                for key, provider in providers.items()
                if provider
            ]
            entry.problem = f"{self._subject(entry.row)}: {' '.join(reasons)}"
            if absent:
                yield entry
        try:
            TopologicalSorter({e: [p for p in providers.values() if p] for e, providers in needs.items()}).prepare()
        except CycleError as error:
            cycle: list[Entry] = error.args[1][::-1]
            chain = " needs ".join(repr(entry.row.id) for entry in cycle)
            cycle[0].problem = (
                f"{self._subject(cycle[0].row)}: These rows inject each other in a cycle: {chain}. "
                "Take one service out of `inject`, and use ctx.get or ctx.inject for it."
            )
            yield cycle[0]

    def _absence(self, key: str, waiting: list[Entry]) -> str:
        running = [name for other in self._entries if other.fiber for name in other.fiber.provides]
        advice = (
            " It runs in another realm: check `isolate`."
            if key in running
            else self._installed_provider(key) or install_advice(self._installed, key)
        )
        if not advice:
            # What a function provides is known only once it has run.
            unknown = [repr(e.row.id) for e in waiting if e.plugin and not e.plugin.provides and key not in e.inject]
            cycle = f" If {' or '.join(unknown[:5])} would, they wait for each other in a cycle." if unknown else ""
            advice = cycle + suggest(key, running)
        return f"It needs the service {key!r}, which nothing provides.{advice}"

    def _installed_provider(self, key: str) -> str:
        for name in self._installed.group(PLUGINS):
            with suppress(Exception):  # A plugin that cannot be imported is no help.
                if Plugin.of(self._installed.load(PLUGINS, name)).provides != key:
                    continue
                for row in self._rows:
                    if row.name == name and not row.enabled:
                        where = next(r.set_by["disabled"] for r in row.lineage if not r.enabled)
                        return f" The row {row.id!r} would, but {where} disables it."
                return f" The installed plugin {name!r} would: insert a row with that name."
        return ""
