"""Rows, and how patches build and change the list of them."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any

from ..errors import ConfigError, masked, near, suggest
from .installed import BUNDLES, Installed
from .layers import Sourced, bundle_patches, install_advice
from .located import Env, LocatedDict, Origin, evaluate, locate

GROUP = "cordis:group"


@dataclass(slots=True, eq=False)
class Row:
    """One plugin to mount, or a group of rows."""

    id: str
    name: str
    origin: Origin
    parent: Row | None = None
    config: object = None
    disabled: bool | Env = False
    inject: list[str] = field(default_factory=list)
    isolate: dict[str, bool | str] = field(default_factory=dict)
    discover: str | None = None
    """For a row that only adds others: the entry-point group that it lists."""
    found_in: str | None = None
    """For a discovered row: its entry-point group."""
    replaced_config: bool = False
    """Whether a patch has replaced config that the row already had."""
    set_by: dict[str, Origin] = field(default_factory=dict)
    """Where each of `config`, `disabled`, `inject` and `isolate` was last written."""

    @property
    def is_plugin(self) -> bool:
        """Whether it is neither a group nor a `discover` row."""
        return self.name != GROUP and self.discover is None

    @property
    def optional(self) -> bool:
        """Whether start-up goes on without it: it was discovered, and nobody has configured it."""
        return self.found_in is not None and not self.set_by

    @property
    def lineage(self) -> list[Row]:
        """From the outermost group to this row."""
        return [*self.parent.lineage, self] if self.parent else [self]

    @property
    def enabled(self) -> bool:
        """Whether neither it nor a group around it is disabled."""
        return not any(_is_disabled(row) for row in self.lineage)


def _is_disabled(row: Row) -> bool:
    origin = row.set_by.get("disabled", row.origin)
    word = str(evaluate(row.disabled, origin)).strip().lower()
    if word not in ("true", "1", "false", "0"):
        raise origin.error("The variable in `disabled` must be true, false, 1 or 0.")
    return word in ("true", "1")


def _is_text(value: object) -> bool:
    return isinstance(value, str) and bool(value.strip())


def _is_isolation(value: object) -> bool:
    return isinstance(value, Mapping) and all(label is True or _is_text(label) for label in value.values())


_FIELDS: dict[str, tuple[Callable[[Any], bool], str]] = {
    "id": (_is_text, "text"),
    "name": (_is_text, "text"),
    "config": (lambda value: True, "anything"),
    "disabled": (lambda value: isinstance(value, bool | Env), "true or false"),
    "inject": (lambda value: isinstance(value, list) and all(map(_is_text, value)), "a list of service names"),
    "isolate": (_is_isolation, "a mapping of service names to true or a label"),
    "group": (lambda value: isinstance(value, bool), "true or false"),
    "discover": (_is_text, "the name of an entry-point group"),
    "insert": (lambda value: isinstance(value, list), "a list of rows, each starting with `- `"),
}
_SETTABLE = ("config", "disabled", "inject", "isolate")


def _checked(raw: object, origin: Origin, allowed: Iterable[str], what: str) -> Mapping[str, Any]:
    if not isinstance(raw, Mapping):
        raise origin.error(f"A {what} must be a mapping, such as `id: name`, not {type(raw).__name__}.")
    for key, value in raw.items():
        at = locate(raw, [key], origin)
        if key not in allowed:
            advice = suggest(str(key), allowed)
            if "config" in allowed and not advice.endswith("?"):
                advice += " A plugin's own settings are indented under `config:`."
            raise at.error(f"Unknown field {masked(str(key))!r} in a {what}.{advice}")
        is_valid, expected = _FIELDS[key]
        if not is_valid(value):
            raise at.error(f"`{key}` must be {expected}.")
    return raw


class _Composer:
    def __init__(self, installed: Installed, foreign_ids: Callable[[], set[str]]) -> None:
        self.rows: dict[str, Row] = {}
        self._installed = installed
        self._foreign_ids = foreign_ids

    def apply(self, raw: object, origin: Origin) -> None:
        if isinstance(raw, Mapping) and "insert" in raw:
            patch = _checked(raw, origin, ("id", "insert"), "patch that inserts")
        else:
            patch = _checked(raw, origin, ("id", "insert", "name", *_SETTABLE), "patch")
        if "id" not in patch:
            if "insert" not in patch:
                raise origin.error("A patch needs the `id` of the row to change, or `insert` with rows to add.")
            return self._insert(patch["insert"], None, origin)
        row = self.rows.get(patch["id"])
        if row is None:
            return self._unknown(patch, locate(patch, ["id"], origin))
        if "insert" in patch:
            if row.name != GROUP:
                raise origin.error(f"Rows can be inserted only into a group, and {row.id!r} is not one.")
            return self._insert(patch["insert"], row, origin)
        if patch.get("name", row.name) != row.name:
            raise locate(patch, ["name"], origin).error(
                f"Row {row.id!r} runs {row.name!r}, and a patch cannot change that. "
                "Set `disabled: true` on it and `insert` a row of your own."
            )
        if row.name == GROUP and "config" in patch:
            self.rows = {id: other for id, other in self.rows.items() if row not in other.lineage[:-1]}
        return self._set(row, patch, origin)

    def _unknown(self, patch: Mapping[str, Any], origin: Origin) -> None:
        if patch["id"] in self._foreign_ids():
            return
        advice = install_advice(self._installed, patch["id"]) or (
            " To add a row, put it under `- insert:`." if "name" in patch else suggest(patch["id"], self.rows)
        )
        raise origin.error(f"No row has the id {patch['id']!r}.{advice}")

    def _insert(self, raws: list[object], parent: Row | None, fallback: Origin) -> None:
        for raw in raws:
            origin = raw.origin if isinstance(raw, LocatedDict) else fallback
            fields = _checked(raw, origin, ("id", "name", "group", "discover", *_SETTABLE), "row")
            name = fields.get("name") or fields.get("discover") or (GROUP if fields.get("group") else None)
            if name is None:
                raise origin.error("A row needs a `name`: an installed plugin, a module, or a path such as ./my.py.")
            if fields.get("group", name == GROUP) != (name == GROUP) or {"name", "discover"} <= fields.keys():
                raise origin.error("A row is one of three things: a plugin (`name`), a `group`, or `discover`.")
            row = Row(fields.get("id", name), name, origin, parent, discover=fields.get("discover"))
            self._add(row)
            self._set(row, fields, origin)
            if row.discover is not None:
                self._discover(row, row.discover)

    def _add(self, row: Row) -> None:
        taken = self.rows.get(row.id)
        if taken is not None and taken.found_in is None:
            raise row.origin.error(
                f"The id {row.id!r} is taken by a row from {taken.origin}. "
                f"Choose another, or change that row with `- id: {row.id}`."
            )
        self.rows[row.id] = row

    def _discover(self, parent: Row, group: str) -> None:
        # A group may be empty, so only one that a user wrote, and that nearly names another, is a mistake.
        if (
            parent.origin.line
            and not self._installed.group(group)
            and (meant := near(group, self._installed.groups, 0.9))
        ):
            raise parent.origin.error(f"No package has entry points in {group!r}. Did you mean {meant!r}?")
        for name in self._installed.group(group):
            if name not in self.rows:
                self.rows[name] = Row(name, name, parent.origin, parent, found_in=group)

    def _set(self, row: Row, fields: Mapping[str, Any], origin: Origin) -> None:
        for key in _SETTABLE:
            if key not in fields:
                continue
            row.replaced_config |= key == "config" and key in row.set_by
            row.set_by[key] = at = locate(fields, [key], origin)
            if key != "config" or row.is_plugin:
                setattr(row, key, fields[key])
            elif row.name == GROUP and isinstance(fields[key], list):
                self._insert(fields[key], row, at)
            else:
                raise at.error("A group's `config` is a list of rows, and a `discover` row has none.")


def compose(installed: Installed, patches: Iterable[Sourced]) -> list[Row]:
    """Apply patches in order to an empty list. The last write to a field wins, whole."""
    foreign: set[str] = set()

    def foreign_ids() -> set[str]:
        if not foreign:
            foreign.update(_ids_of_all_bundles(installed))
        return foreign

    composer = _Composer(installed, foreign_ids)
    for sourced in patches:
        composer.apply(sourced.patch, sourced.origin)
    return list(composer.rows.values())


def _ids_of_all_bundles(installed: Installed) -> Iterator[str]:
    """One home patch serves all profiles, so it may name rows that only another one has."""
    for name in installed.group(BUNDLES):
        composer = _Composer(installed, set)
        with suppress(ConfigError):  # A broken bundle is reported to those who use it.
            for sourced in bundle_patches(installed, [name]):
                composer.apply(sourced.patch, sourced.origin)
        yield from composer.rows
