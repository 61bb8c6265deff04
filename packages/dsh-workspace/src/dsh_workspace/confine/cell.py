"""One stay in the sandbox: what is closed off before it, and what is cleared away after."""

import logging
import os
from collections.abc import Sequence
from dataclasses import replace
from posixpath import relpath

from ..boundary import Boundary
from ..fs import FileSystem
from ..sandbox import Confinement, Sandbox
from ..subprocess import Subprocess
from .survey import Survey, left_behind, survey

logger = logging.getLogger("dsh.sandbox")

_IN_INDEX = """
for path; do
  held=$(git -c core.fsmonitor=false rev-parse -q --verify ":./$path") &&
    [ "$held" = "$(git hash-object --no-filters "./$path")" ] && printf '%s\\0' "$path"
done
"""
_OPEN = 'for path; do chmod -R u+rX "$path"; done'
_SET_ASIDE = (
    'end=$1; shift; for path; do chmod u+w "${path%/*}"; mv "$path" "$path$end" || [ ! -e "$path" ] || exit; done'
)


class Cell:
    _before: Survey
    _confinement: Confinement

    def __init__(self, fs: FileSystem, subprocess: Subprocess, sandbox: Sandbox, boundary: Boundary) -> None:
        self._fs = fs
        self._subprocess = subprocess
        self._sandbox = sandbox
        self._boundary = boundary

    async def prepare(self, argv: Sequence[str], temp: str, *, writable: Sequence[str], network: bool) -> list[str]:
        """The command line that runs `argv` confined. `writable` is empty, or includes the workspace."""
        root, secrets = self._boundary.root, self._boundary.secrets
        found = self._before = await self._survey(writable or [root])
        kinds = await self._fs.in_thread(lambda disk: {path: disk.kind(path) for path in secrets})
        files = {path for path in secrets if kinds[path] == "file"}
        env_files = {*found.env_files, *files.intersection(self._boundary.env_files)}
        env_files -= await self._committed(sorted(env_files), temp)
        self._confinement = Confinement(
            cwd=root,
            temp=temp,
            writable=writable,
            read_only=found.read_only if writable else [],
            hidden_folders=sorted({*found.closed, *(path for path in secrets if kinds[path] == "folder")}),
            hidden_files=sorted(env_files | files.difference(self._boundary.env_files)),
            network=network,
            related=found.related,
        )
        return await self._sandbox.wrap(argv, self._confinement)

    async def _survey(self, roots: Sequence[str]) -> Survey:
        return await survey(self._fs, self._subprocess, self._boundary, roots)

    async def _committed(self, paths: list[str], temp: str) -> set[str]:
        """Those whose very content git holds. Hiding them would keep nothing secret, and would break `git add`."""
        if not (paths and self._before.repositories):
            return set()
        root = self._boundary.root
        relative = {relpath(path, root): path for path in paths}
        looking = Confinement(root, temp, (), (), (), (), network=False, related=self._before.related)
        argv = await self._sandbox.wrap(["/bin/sh", "-c", _IN_INDEX, "sh", *relative], looking)
        done = await self._subprocess.run(argv, cwd=root)
        return {relative[name] for name in relative.keys() & os.fsdecode(done.stdout).split("\0")}

    async def sweep(self) -> list[str]:
        """Rename what would run with the user's rights, and say so. Nothing is deleted."""
        if not self._confinement.writable:
            return []
        try:
            notices = await self._sweep()
        except OSError as error:
            notices = [f"What a sandboxed command left in {self._boundary.root} could not be checked: {error}."]
        for notice in notices:
            logger.warning("%s", notice)
        return notices

    async def _sweep(self) -> list[str]:
        before, show = self._before, self._boundary.show
        after = await self._survey(before.roots)
        notices = []
        if closed := sorted(set(after.closed) - set(before.closed)):
            await self._run(_OPEN, closed)
            notices = [f"The sandbox made {show(path)} readable again, to check it." for path in closed]
            after = await self._survey(before.roots)
        moved: set[str] = set()
        for _ in range(2):  # Without the config that was set aside, git may look elsewhere for hooks.
            found = await self._fs.in_thread(lambda disk: left_behind(disk, before, after))
            if not (paths := sorted(set(found) - moved)):
                break
            moved.update(paths)
            ending = f".blocked-{os.urandom(3).hex()}"
            await self._run(_SET_ASIDE, [ending, *reversed(paths)])
            notices += [
                f"{show(path)} could run commands outside the sandbox, so it is now {show(path)}{ending}."
                for path in paths
            ]
        return notices

    async def _run(self, script: str, arguments: list[str]) -> None:
        """Confined too, since another command could be turning these paths into symlinks."""
        bare = replace(self._confinement, read_only=(), hidden_folders=(), hidden_files=(), network=False)
        done = await self._subprocess.run(await self._sandbox.wrap(["/bin/sh", "-c", script, "sh", *arguments], bare))
        if done.status:
            raise OSError(done.stderr.decode("utf-8", "replace").strip())
