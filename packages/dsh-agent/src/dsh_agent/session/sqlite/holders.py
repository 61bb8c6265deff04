"""Tell a live writer from a dead one. The system frees a file lock however its process ends."""

import os
import secrets
from contextlib import suppress
from pathlib import Path

from filelock import FileLock, Timeout


class Holder:
    """One lock file for each open store, however many sessions it writes."""

    def __init__(self, folder: Path) -> None:
        self.name = f"{os.getpid()}-{secrets.token_hex(8)}"
        self._folder = folder
        self._lock = self._lock_of(self.name)
        self._lock.acquire()

    def _lock_of(self, name: str) -> FileLock:
        return FileLock(self._folder / Path(name).name, blocking=False, thread_local=False)

    def is_alive(self, name: str) -> bool:
        lock = self._lock_of(name)
        try:
            lock.acquire()
        except Timeout:
            return True
        _discard(lock)
        return False

    def close(self) -> None:
        _discard(self._lock)


def process_of(name: str) -> str:
    pid = name.partition("-")[0]
    return "this process" if pid == str(os.getpid()) else f"process {pid}"


def _discard(lock: FileLock) -> None:
    lock.release()
    with suppress(OSError):
        os.unlink(lock.lock_file)
