"""A row on its way to running: imported, configured, mounted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from ..context import Context
from ..errors import ConfigError
from ..fiber import Fiber
from ..plugins import Plugin
from .importing import import_plugin, local_path, read_source
from .installed import Installed
from .located import evaluate
from .rows import Row


@dataclass(slots=True, eq=False)
class Entry:
    """An enabled row and what became of it."""

    row: Row
    plugin: Plugin | None = None
    """As imported, even if its config was then refused."""
    config: object = None
    fiber: Fiber | None = None
    error: BaseException | None = None
    """What kept it from being mounted."""
    problem: str | None = None
    """Why it is not running, in words, with its file and line."""
    code: tuple[object, ...] = ()
    """Identifies what was imported."""

    @classmethod
    def _prepare(cls, row: Row, installed: Installed, groups: Sequence[str], earlier: Entry | None) -> Entry:
        """Import and validate. A module is run again only if its source has changed."""
        entry = cls(row)
        try:
            entry.config = evaluate(row.config, row.set_by.get("config", row.origin))
        except ConfigError as error:
            entry.error, entry.problem = error, str(error)
            return entry
        try:
            source = read_source(row)
            entry.code = (row.name, row.found_in, local_path(row), source)
            known = earlier.plugin if earlier is not None and earlier.code == entry.code else None
            entry.plugin = known or import_plugin(row, source, installed, groups)
            entry.plugin.validate(entry.config)
        except (Exception, SystemExit) as error:
            entry.error = error
        return entry

    @property
    def inject(self) -> list[str]:
        """The plugin's own needs, then those that its row and groups add."""
        added = [key for outer in self.row.lineage for key in outer.inject]
        return list(dict.fromkeys([*(self.plugin.inject if self.plugin else ()), *added]))

    @property
    def _realms(self) -> dict[str, str]:
        return {
            key: f"row {outer.id}" if label is True else f"label {label}"
            for outer in self.row.lineage
            for key, label in outer.isolate.items()
        }

    def _runs_as(self, other: Entry) -> bool:
        """Whether `other` can keep running in this one's place."""
        mine, theirs = ((e.code, e.config, e.inject, e._realms, e.error is None) for e in (self, other))
        return mine == theirs

    def _mount(self, ctx: Context) -> None:
        if self.plugin is not None and self.error is None:
            for key, label in self._realms.items():
                ctx = ctx.isolate(key, label)
            self.fiber = ctx.plugin(self.plugin.needing(self.inject), self.config, name=self.row.id)
