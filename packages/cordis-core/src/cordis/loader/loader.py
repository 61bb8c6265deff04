"""Mount composed rows, and refuse to start unless each one is running."""

from __future__ import annotations

import logging
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager
from dataclasses import dataclass
from pathlib import Path

from ..config import InvalidConfigError
from ..context import Context, open_context
from ..errors import ConfigError, suggest
from ..fiber import PLUGIN_ERROR, Fiber, State
from ..plugins import Plugin
from ..service import Service
from .importing import blame, import_plugin
from .installed import Installed
from .layers import Patch, gather
from .located import evaluate, locate
from .rows import Row, compose

logger = logging.getLogger("cordis")


@dataclass(slots=True, eq=False)
class Entry:
    """An enabled row and what became of it."""

    row: Row
    plugin: Plugin | None = None
    config: object = None
    fiber: Fiber | None = None
    problem: str | None = None
    """Why it is not running, with its file and line."""


class Loader(Service):
    """`ctx.loader`: the composed rows and their fibers."""

    key = "loader"

    def __init__(self, ctx: Context, profile: str | None, home: Path | None, patches: Sequence[Patch]) -> None:
        super().__init__(ctx)
        self._installed = Installed()
        self.rows = compose(self._installed, gather(self._installed, profile, home, patches))
        self._groups = [row.discover for row in self.rows if row.discover]
        self.entries = {row.id: self._prepare(row) for row in self.rows if row.is_plugin and row.enabled}

    async def start(self) -> None:
        # Imports and config are checked first, so that no plugin runs in a tree that cannot start.
        self._refuse_problems()
        fibers = {self._mount(entry, entry.plugin) for entry in self.entries.values() if entry.plugin}
        heard: list[tuple[Fiber, Exception]] = []
        hearing = self.ctx.on(PLUGIN_ERROR, lambda fiber, error: heard.append((fiber, error)))
        await self.ctx.settled()
        hearing.dispose()
        for fiber, error in heard:
            if fiber not in fibers or fiber.error is not error:
                logger.error("Plugin %r failed", fiber.name, exc_info=error)
        for entry in self.entries.values():
            if entry.fiber is not None and entry.fiber.error is not None:
                entry.problem = self._describe(entry.row, entry.fiber.error)
        self._refuse_problems()  # What waits for a failed plugin is a consequence, not a cause.
        for entry in self.entries.values():
            if entry.fiber is not None and entry.fiber.state is State.PENDING:
                entry.problem = self._describe_wait(entry.row, entry.fiber)
        self._refuse_problems()
        for entry in self.entries.values():
            if entry.problem is not None:
                logger.warning("%s", entry.problem)

    def _prepare(self, row: Row) -> Entry:
        try:
            config = evaluate(row.config, row.set_by.get("config", row.origin))
        except ConfigError as error:
            return Entry(row, problem=str(error))
        try:
            plugin = import_plugin(row, self._installed, self._groups)
            plugin.validate(config)
        except (Exception, SystemExit) as error:
            return Entry(row, problem=self._describe(row, error))
        return Entry(row, plugin.needing(key for outer in row.lineage for key in outer.inject), config)

    def _mount(self, entry: Entry, plugin: Plugin) -> Fiber:
        ctx = self.ctx
        for outer in entry.row.lineage:
            for key, label in outer.isolate.items():
                ctx = ctx.isolate(key, f"row {outer.id}" if label is True else f"label {label}")
        entry.fiber = ctx.plugin(plugin, entry.config, name=entry.row.id)
        return entry.fiber

    def _refuse_problems(self) -> None:
        if problems := [entry.problem for entry in self.entries.values() if entry.problem and not entry.row.optional]:
            raise ConfigError("\n".join(problems))

    def _subject(self, row: Row) -> str:
        if row.optional and row.found_in:
            return f"{row.id!r}, from {self._installed.packages(row.found_in, row.name)}, is not loaded"
        return f"{row.set_by.get('config', row.origin) if row.found_in else row.origin}: {row.id!r}"

    def _describe(self, row: Row, error: BaseException) -> str:
        if not isinstance(error, InvalidConfigError) or row.optional:
            return f"{self._subject(row)}: {blame(error, row)}"
        written = row.set_by.get("config", row.origin)
        patched = written.layer != row.origin.layer
        return "\n".join(
            f"{locate(row.config, issue.path, written)}: {row.id!r}: {issue.message}"
            + (" A patch replaces config whole: repeat the keys that you keep." if issue.missing and patched else "")
            for issue in error.issues
        )

    def _describe_wait(self, row: Row, fiber: Fiber) -> str:
        provided = [key for entry in self.entries.values() if entry.fiber for key in entry.fiber.provides]
        needs = (
            f"It needs the service {key!r}, which nothing provides.{suggest(key, provided)}" for key in fiber.missing
        )
        return f"{self._subject(row)}: {' '.join(needs)}"


@asynccontextmanager
async def boot(
    profile: str | None = None, *, home: Path | None = None, patches: Sequence[Patch] = ()
) -> AsyncIterator[Context]:
    """Compose the layers, start every row, and yield the root context. Raises `ConfigError`."""
    async with open_context() as ctx:
        loader = Loader(ctx, profile, home, patches)
        ctx.provide(Loader.key, loader)
        await loader.start()
        yield ctx
