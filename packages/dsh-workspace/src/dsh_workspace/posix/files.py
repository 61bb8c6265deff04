"""Files, by real paths."""

from __future__ import annotations

import errno
import os
import stat
from contextlib import suppress
from functools import partial
from typing import Literal, NamedTuple

Kind = Literal["file", "folder", "other"]


class Entry(NamedTuple):
    """One thing in a folder."""

    name: str
    kind: Kind
    """A symlink is "other"."""


class FileChangedError(OSError):
    """The file is not the version that a write expected."""


class Files:
    """The calls of `FileSystem`, for one thread. Close it after reading."""

    # The last folder stays open, because a search reads one folder's files in a row.
    _open: tuple[str, int] | None = None

    @staticmethod
    def resolve(path: str, start: str) -> str:
        """As `FileSystem.resolve`."""
        return os.path.realpath(os.path.join(start, os.path.expanduser(path)))

    @staticmethod
    def stat(path: str) -> tuple[Kind, int, str]:
        """The fields of a `Stat`."""
        return _describe(os.lstat(path))

    @staticmethod
    def entries(path: str) -> list[Entry]:
        """As `FileSystem.entries`."""
        with os.scandir(path) as scan:
            return [
                Entry(
                    e.name,
                    "other" if e.is_symlink() else "file" if e.is_file() else "folder" if e.is_dir() else "other",
                )
                for e in scan
            ]

    def read(self, path: str, offset: int, size: int) -> bytes:
        """As `FileSystem.read`."""
        folder, _, name = path.rpartition("/")
        if self._open is None or self._open[0] != folder:
            self.close()
            self._open = folder, _open_folder(folder)
        file = os.open(name, os.O_RDONLY | os.O_NOFOLLOW | os.O_NONBLOCK, dir_fd=self._open[1])
        try:
            return os.pread(file, size, offset)
        finally:
            os.close(file)

    @staticmethod
    def write(path: str, data: bytes, replacing: str | None) -> tuple[Kind, int, str]:
        """As `FileSystem.write`, giving the fields of a `Stat`."""
        parent, _, name = path.rpartition("/")
        folder, draft = _open_folder(parent, make=replacing is None), f".dsh-{os.urandom(8).hex()}"
        opener = partial(os.open, mode=0o666 if replacing is None else 0o600, dir_fd=folder)
        try:
            with open(draft, "xb", opener=opener) as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
                try:
                    if replacing is None:
                        open(name, "xb", opener=opener).close()  # Claims the name, on file systems without links too.
                    else:
                        _take_over(file.fileno(), name, folder, replacing)
                except (FileExistsError, FileNotFoundError):
                    raise FileChangedError(path) from None
                os.replace(draft, name, src_dir_fd=folder, dst_dir_fd=folder)
                return _describe(os.fstat(file.fileno()))
        except BaseException:
            with suppress(OSError):
                os.unlink(draft, dir_fd=folder)
            raise
        finally:
            os.close(folder)

    def close(self) -> None:
        """Let go of what `read` keeps open."""
        if self._open is not None:
            os.close(self._open[1])
            self._open = None


def _describe(found: os.stat_result) -> tuple[Kind, int, str]:
    version = f"{found.st_dev}:{found.st_ino}:{found.st_size}:{found.st_mtime_ns}:{found.st_ctime_ns}"
    mode = found.st_mode
    return "file" if stat.S_ISREG(mode) else "folder" if stat.S_ISDIR(mode) else "other", found.st_size, version


def _open_folder(path: str, *, make: bool = False) -> int:
    """Step by step, so that a command cannot swap in a symlink after the path was checked."""
    flags = getattr(os, "O_PATH", os.O_RDONLY) | os.O_DIRECTORY | os.O_NOFOLLOW
    folder = os.open("/", flags)
    for name in filter(None, path.split("/")):
        parent = folder
        try:
            if make:
                with suppress(FileExistsError):
                    os.mkdir(name, dir_fd=parent)
            folder = os.open(name, flags, dir_fd=parent)
        finally:
            os.close(parent)
    return folder


def _take_over(draft: int, name: str, folder: int, version: str) -> None:
    old = os.lstat(name, dir_fd=folder)
    if _describe(old)[2] != version:
        raise FileChangedError(name)
    if not (old.st_mode & 0o222 and os.access(name, os.W_OK, dir_fd=folder)):
        raise PermissionError(errno.EACCES, "The file is read-only")
    for owner in ((-1, old.st_gid), (old.st_uid, -1)):
        with suppress(PermissionError):
            os.fchown(draft, *owner)
    os.fchmod(draft, stat.S_IMODE(old.st_mode))
