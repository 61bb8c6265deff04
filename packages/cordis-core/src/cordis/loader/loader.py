"""Keep a plugin tree as its layers describe it, or say why it cannot be."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Collection, Sequence
from contextlib import asynccontextmanager
from pathlib import Path
from typing import Any

import anyio

from ..context import Context, open_context
from ..effects import Effect
from ..errors import ConfigError, explain
from ..events import Emit
from ..fiber import PLUGIN_ERROR, Fiber
from ..service import Service
from .diagnosis import Diagnosis
from .entry import Entry
from .importing import local_path
from .installed import Installed
from .layers import Patch, gather, source_files
from .rows import Row, compose
from .watching import Sources

logger = logging.getLogger("cordis")

RELOADED: Emit[Sequence[str]] = Emit("loader/reloaded")
"""An edit took effect: the ids of the rows that were started, restarted or removed."""
RELOAD_FAILED: Emit[ConfigError] = Emit("loader/reload-failed")
"""An edit to a watched file was refused, and the tree is as it was. This is logged too."""

_RELOAD_WAIT_SECONDS = 10


class Loader(Service):
    """`ctx.loader`: the composed rows, and what became of each."""

    key = "loader"

    def __init__(self, ctx: Context, profile: str | None, home: Path | None, patches: Sequence[Patch]) -> None:
        super().__init__(ctx)
        self._layers = (profile, home, patches)
        self._installed = Installed()
        self._sources = Sources()
        self._changing = anyio.Lock(fast_acquire=True)
        self._reloading: anyio.Event | None = None
        self._watcher: Effect | None = None
        self.entries: dict[str, Entry] = {}
        """The enabled plugin rows, by id."""
        self.rows, self.entries = self._plan()
        self.problems = self._diagnose(self.rows, self.entries.values())
        """What would stop start-up. Empty, unless the tree was booted to be inspected."""

    async def reload(self) -> list[str]:
        """Read the layers again, and restart the rows that have changed; return their ids.

        On a mistake it raises `ConfigError`, and the old tree keeps running.
        """
        async with self._changing:
            rows, entries = self._plan()
            _refuse(self._diagnose(rows, [entry for entry in entries.values() if entry.error]))
            kept = {id: old for id, old in self.entries.items() if id in entries and entries[id]._runs_as(old)}
            stale = [entry for id, entry in self.entries.items() if id not in kept]
            fresh = [entry for id, entry in entries.items() if id not in kept]
            for id, old in kept.items():
                entries[id].fiber = old.fiber
            self._reloading = anyio.Event()
            try:
                await self._swap(stale, fresh)
                if problems := self._diagnose(rows, entries.values()):
                    await self._swap(fresh, stale)
                    lasting = self._diagnose(self.rows, self.entries.values())
                    _refuse([*problems, *(f"Going back failed too: {problem}" for problem in lasting)])
            finally:
                self._reloading.set()
            self.rows, self.entries = rows, entries
        _warn(fresh)
        if changed := sorted({entry.row.id for entry in (*stale, *fresh)}):
            self.ctx.emit(RELOADED, changed)
        return changed

    def watch(self) -> None:
        """From now on, reload whenever a patch file or a local plugin's source changes."""
        self._watcher = self._watcher or self.ctx.spawn(self._sources.watch, self._reload_or_report)

    async def reloaded(self) -> None:
        """Wait out a reload that is under way, for a caller that has found something missing."""
        if self._reloading is not None and not self._reloading.is_set():
            with anyio.move_on_after(_RELOAD_WAIT_SECONDS):  # The reload may be waiting for this caller.
                await self._reloading.wait()

    def plugins(self) -> list[dict[str, Any]]:
        """How each plugin row stands now, as JSON.

        The keys are `id`, `name`, `origin`, `state`, `provides`, `injects`, `waits_for` and `problem`.
        """
        from .dump import status

        return [status(row, self.entries.get(row.id)) for row in self.rows if row.is_plugin]

    def describe(self) -> list[dict[str, Any]]:
        """Every row as JSON, with the layer that set each field. Secrets are hidden."""
        from .dump import describe

        return [describe(row, self.entries.get(row.id)) for row in self.rows]

    def dump(self) -> str:
        """`describe`, as YAML with comments."""
        from .dump import as_yaml

        return as_yaml(self.describe())

    def schema(self) -> dict[str, Any]:
        """The JSON Schema of a patch file for this tree."""
        from .schema import patch_schema

        return patch_schema(self.rows, self.entries.values())

    async def _reload_or_report(self) -> None:
        try:
            await self.reload()
        except Exception as error:
            refusal = error if isinstance(error, ConfigError) else ConfigError(explain(error))
            logger.warning("The edit was not applied. %s", refusal)
            self.ctx.emit(RELOAD_FAILED, refusal)

    async def _start(self, *, strict: bool) -> None:
        async with self._changing:
            if strict:  # Imports and config are checked first, so that no plugin runs in a tree that cannot start.
                _refuse(self.problems)
            await self._swap([], list(self.entries.values()))
            self.problems = self._diagnose(self.rows, self.entries.values())
        if strict:
            _refuse(self.problems)
            _warn(self.entries.values())

    def _plan(self) -> tuple[list[Row], dict[str, Entry]]:
        # Each file is noted before it is read, so that no edit can fall between the two.
        self._sources.note(source_files(*self._layers))
        rows = compose(self._installed, gather(self._installed, *self._layers))
        enabled = [row for row in rows if row.is_plugin and row.enabled]
        self._sources.note(filter(None, map(local_path, enabled)))
        groups = [row.discover for row in rows if row.discover]
        return rows, {row.id: Entry._prepare(row, self._installed, groups, self.entries.get(row.id)) for row in enabled}

    def _diagnose(self, rows: list[Row], entries: Collection[Entry]) -> list[str]:
        return Diagnosis(self._installed, rows, entries).problems()

    async def _swap(self, stale: list[Entry], fresh: list[Entry]) -> None:
        heard: list[tuple[Fiber, Exception]] = []
        hearing = self.ctx.on(PLUGIN_ERROR, lambda fiber, error: heard.append((fiber, error)))
        try:
            for fiber in [entry.fiber.dispose() for entry in reversed(stale) if entry.fiber]:
                await fiber
            for entry in fresh:
                entry._mount(self.ctx)
            await self.ctx.settled()
        finally:
            hearing.dispose()
        # A row's own failure is told once, by the diagnosis.
        for fiber, error in heard:
            if fiber.parent is not self.ctx.fiber or fiber.error is not error:
                logger.error("Plugin %r: %s", fiber.name, explain(error), exc_info=error)


def _refuse(problems: list[str]) -> None:
    if problems:
        raise ConfigError("\n".join(problems))


def _warn(entries: Collection[Entry]) -> None:
    for entry in entries:
        if entry.problem is not None:
            logger.warning("%s", entry.problem)


@asynccontextmanager
async def boot(
    profile: str | None = None,
    *,
    home: Path | None = None,
    patches: Sequence[Patch] = (),
    watch: bool = False,
    strict: bool = True,
) -> AsyncIterator[Context]:
    """Compose the layers, start every row, and yield the root context. Raises `ConfigError`.

    With `strict=False`, rows that cannot run are left in `ctx.loader.problems`, for tools that explain them.
    """
    async with open_context() as ctx:
        loader = Loader(ctx, profile, home, patches)
        ctx.provide(Loader.key, loader)
        await loader._start(strict=strict)
        if watch:
            loader.watch()
        try:
            yield ctx
        finally:
            if loader._watcher is not None:
                loader._watcher.dispose()
