"""Notice when the files that a tree was built from change."""

import os
from collections.abc import Awaitable, Callable, Iterable
from contextlib import aclosing, suppress
from pathlib import Path

import anyio

_QUIET_SECONDS = 0.1
_RECHECK_MS = 1000

Stamp = tuple[int, int, int, int] | None


def _stamp(path: Path) -> Stamp:
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


class Sources:
    """Files, and how each looked when it was last read. One that does not exist yet is watched for."""

    def __init__(self) -> None:
        self._stamps: dict[Path, Stamp] = {}

    def note(self, paths: Iterable[Path]) -> None:
        self._stamps |= {path.absolute(): _stamp(path) for path in paths}

    async def watch(self, changed: Callable[[], Awaitable[None]]) -> None:
        from watchfiles import awatch

        while True:
            # Folders rather than files, because editors save by replacing the file.
            paths = self._watched()
            events = awatch(
                *{path.parent for path in paths},
                watch_filter=lambda _, name, paths=paths: Path(name) in paths,  # type: ignore[misc]
                recursive=False,
                rust_timeout=_RECHECK_MS,  # For an edit made before the watch began, and for network drives.
                yield_on_timeout=True,
                ignore_permission_denied=True,
            )
            with suppress(FileNotFoundError):  # A folder has just been removed.
                async with aclosing(events):
                    async for _ in events:
                        if await self._has_changed():
                            await changed()
                        if self._watched() != paths:
                            break

    def _watched(self) -> set[Path]:
        """For each file, and its target if it is a link: itself, or the first of its folders that is missing."""
        paths = {found for path in self._stamps for found in (path, Path(os.path.realpath(path)))}
        return {next(step for step in (path, *path.parents) if step.parent.is_dir()) for path in paths}

    async def _has_changed(self) -> bool:
        """Waits for the files to hold still: a half-saved patch could be valid, and turn something back on."""
        changed = False
        while (now := {path: _stamp(path) for path in self._stamps}) != self._stamps:
            self._stamps, changed = now, True
            await anyio.sleep(_QUIET_SECONDS)
        return changed
