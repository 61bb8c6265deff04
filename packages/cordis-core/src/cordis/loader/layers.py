"""The sources of patches, in order: bundles, the profile's patch, the home patch, the caller's."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, TypeAlias

from ..errors import ConfigError, explain, near, suggest
from .installed import BUNDLES, Installed
from .located import LocatedDict, Origin, locate

PATCH_FILE = "cordis.patch.yml"
PROFILE_FILE = "profile.yml"

Patch: TypeAlias = str | os.PathLike[str] | Mapping[str, Any]
"""One patch as a mapping, or the path of a YAML file that lists patches."""


@dataclass(frozen=True, slots=True)
class Bundle:
    """Patches that a package offers under `cordis.bundles`. Its name also serves as a profile."""

    patches: Sequence[Patch]
    extends: Sequence[str] = ()
    """Bundles that are applied before this one."""
    packages: Mapping[str, str] = field(default_factory=dict)
    """For error messages: the distribution to install to get a row, a plugin or a service of that name."""


@dataclass(frozen=True, slots=True)
class Sourced:
    """One patch and where it came from."""

    patch: object
    origin: Origin


def gather(installed: Installed, profile: str | None, home: Path | None, patches: Sequence[Patch]) -> Iterator[Sourced]:
    """Every patch of every layer. With no `home`, only bundles and `patches` count."""
    if isinstance(patches, str | os.PathLike | Mapping):
        raise ConfigError("`patches` must be a list of paths and dicts; put a single patch in a list.")
    if home is not None:
        _refuse_misnamed(installed, profile, home)
    if profile is not None:
        yield from bundle_patches(installed, _bundles_of(installed, profile, home))
    for path in _user_files(profile, home):
        if os.path.lexists(path):
            yield from _file(path)
    for position, patch in enumerate(patches):
        yield from _expand(patch, Origin(f"patches[{position}]"))


def _refuse_misnamed(installed: Installed, profile: str | None, home: Path) -> None:
    """A file with nearly the right name would be passed over, while its author believes that it applies."""
    for path in source_files(profile, home, ()):
        for slip in (path.with_suffix(".yaml"), path.with_suffix(".yml.txt")):
            if os.path.isfile(slip):
                raise Origin(str(slip)).error(f"This file is not read. Move what it says to {path.name}.")
    for path in home.glob(f"profiles/*/{PATCH_FILE}") if profile else ():
        name = path.parent.name
        known = name == profile or name in installed.group(BUNDLES) or path.with_name(PROFILE_FILE).exists()
        if not known and near(name.lower(), [str(profile)]):
            raise Origin(str(path)).error(f"There is no profile {name!r}. Did you mean {profile!r}?")


def source_files(profile: str | None, home: Path | None, patches: Sequence[Patch]) -> list[Path]:
    """The files that a user's layers come from, whether or not they exist."""
    own = [home / "profiles" / profile / PROFILE_FILE] if home and profile else []
    given = [Path(patch).expanduser() for patch in patches if isinstance(patch, str | os.PathLike)]
    return [*own, *_user_files(profile, home), *given]


def _user_files(profile: str | None, home: Path | None) -> list[Path]:
    """The patch files that are read if they exist."""
    if home is None:
        return []
    return [home / "profiles" / profile / PATCH_FILE, home / PATCH_FILE] if profile else [home / PATCH_FILE]


def bundle_patches(installed: Installed, names: Sequence[str], seen: set[str] | None = None) -> Iterator[Sourced]:
    seen = set() if seen is None else seen
    for name in names:
        if name not in seen:
            seen.add(name)
            bundle = _bundle(installed, name)
            yield from bundle_patches(installed, bundle.extends, seen)
            for patch in bundle.patches:
                yield from _expand(patch, Origin(f"bundle {name}"))


def install_advice(installed: Installed, name: str) -> str:
    """A sentence that names the package to install, if a bundle knows one and it is missing."""
    for bundle in installed.group(BUNDLES):
        with suppress(ConfigError):
            package = _bundle(installed, bundle).packages.get(name)
            if package is not None and not installed.has(package):
                return f" Install the package {package}."
    return ""


def _bundle(installed: Installed, name: str) -> Bundle:
    if name not in installed.group(BUNDLES):
        raise ConfigError(_no_bundle(installed, name))
    origin = Origin(f"bundle {name}")
    try:
        bundle = installed.load(BUNDLES, name)
    except Exception as error:
        raise origin.error(f"{installed.packages(BUNDLES, name)} failed to import: {explain(error)}") from error
    if not isinstance(bundle, Bundle):
        raise origin.error("Its entry point must name a cordis.loader.Bundle.")
    return bundle


def _no_bundle(installed: Installed, name: str) -> str:
    return f"No installed package has the bundle {name!r}.{suggest(name, installed.group(BUNDLES))}"


def _bundles_of(installed: Installed, profile: str, home: Path | None) -> list[str]:
    if not re.fullmatch(r"\w[\w.-]*", profile):
        raise ConfigError(f"{profile!r} is not a profile name. Use letters, digits, dots and hyphens.")
    own = {path.parent.name: path for path in home.glob(f"profiles/*/{PROFILE_FILE}")} if home else {}
    if profile in own:
        return _listed_bundles(installed, own[profile])
    if profile in installed.group(BUNDLES):
        return [profile]
    if advice := install_advice(installed, profile):
        raise ConfigError(f"There is no profile {profile!r}.{advice}")
    make = f" To make one, list its `bundles:` in {home / 'profiles' / profile / PROFILE_FILE}." if home else ""
    raise ConfigError(f"There is no profile {profile!r}.{suggest(profile, [*own, *installed.group(BUNDLES)])}{make}")


def _listed_bundles(installed: Installed, path: Path) -> list[str]:
    document, origin = _read(path), Origin(str(path), 1)
    fields = document if isinstance(document, dict) else {}
    for key in fields.keys() - {"bundles"}:
        raise locate(fields, [key], origin).error(f"Unknown field {key!r}.{suggest(key, ['bundles'])}")
    names, origin = fields.get("bundles"), locate(fields, ["bundles"], origin)
    if not isinstance(names, list) or not all(isinstance(name, str) for name in names):
        raise origin.error("A profile lists its bundles, as in `bundles: [base]`.")
    for name in names:
        if name not in installed.group(BUNDLES):
            raise origin.error(_no_bundle(installed, name) + install_advice(installed, name))
    return names


def _expand(patch: object, origin: Origin) -> Iterator[Sourced]:
    if isinstance(patch, str | os.PathLike):
        yield from _file(Path(patch).expanduser())
    else:
        yield Sourced(patch, origin)


def _file(path: Path) -> Iterator[Sourced]:
    document = _read(path)
    if document is not None and not isinstance(document, list):
        raise Origin(str(path), 1).error("A patch file is a list: start each patch with `- id:` or `- insert:`.")
    for patch in document or ():
        yield Sourced(patch, patch.origin if isinstance(patch, LocatedDict) else Origin(str(path)))


def _read(path: Path) -> object:
    from .yaml_file import read_yaml  # Most runs have no file to read, and need not pay for the parser.

    return read_yaml(path)
