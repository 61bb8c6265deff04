"""Find a helper that will run unconfined."""

import os
from posixpath import join

from .boundary import within
from .fs import FileSystem
from .subprocess import Subprocess

_EACH_ON_PATH = 'IFS=:; set -f; for d in $PATH; do [ -f "$d/$1" ] && [ -x "$d/$1" ] && printf "%s\\0" "$d"; done'


async def find_program(fs: FileSystem, subprocess: Subprocess, name: str, workspace: str) -> str | None:
    """The first on PATH that a confined command cannot have planted, as it could in a project's `.venv/bin`."""
    listed = await subprocess.run(["/bin/sh", "-c", _EACH_ON_PATH, "sh", name], env={})
    for folder in os.fsdecode(listed.stdout).split("\0"):
        if folder.startswith("/"):
            real_folder, program = await fs.resolve(folder, "/"), await fs.resolve(name, folder)
            if workspace == "/" or not any(within(path, workspace) for path in (folder, real_folder, program)):
                return join(real_folder, name)
    return None
