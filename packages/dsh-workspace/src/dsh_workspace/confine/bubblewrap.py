"""Confinement by bubblewrap, on whichever machine `ctx.subprocess` reaches."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from posixpath import dirname

from cordis import Context

from ..boundary import lineage, within
from ..fs import FileSystem
from ..programs import find_program
from ..sandbox import Confinement, Sandbox
from ..subprocess import Subprocess
from . import seccomp

_DESCRIBE = 'uname -s; uname -m; id -u; env --default-signal true 2>/dev/null; echo $?; command -v env; printf %s "$1"'
_TMP = "/tmp"  # noqa: S108
_INSTALL = "Install it, as with `apt install bubblewrap` or `dnf install bubblewrap`"


@dataclass(frozen=True, slots=True)
class _Machine:
    launcher: list[str]
    """Up to the mounts."""
    inside: list[str]
    """What goes before the program."""
    path: list[str]


class Bubblewrap(Sandbox):
    inject = (FileSystem, Subprocess)

    def __init__(self, ctx: Context) -> None:
        super().__init__(ctx)
        self._working: dict[str, _Machine] = {}

    async def problem(self, workspace: str) -> str | None:
        found = await self._probe(workspace)
        return found if isinstance(found, str) else None

    async def wrap(self, argv: Sequence[str], confinement: Confinement) -> list[str]:
        machine = await self._probe(confinement.cwd)
        if isinstance(machine, str):
            raise OSError(machine)
        network = [] if confinement.network else ["--unshare-net"]
        mounts = [word for mount in _mounts(confinement, machine.path) for word in mount]
        return [*machine.launcher, *network, *mounts, "--chdir", confinement.cwd, "--", *machine.inside, *argv]

    async def _probe(self, workspace: str) -> _Machine | str:
        """Only success is remembered, so that installing bubblewrap takes effect at once."""
        if workspace in self._working:
            return self._working[workspace]
        subprocess = self.ctx[Subprocess]
        script = f'set -- "$PATH"; PATH=/usr/bin:/bin:$PATH; {_DESCRIBE}'
        described = await subprocess.run(["/bin/sh", "-c", script], env={})
        system, processor, user, resets, env, path = (os.fsdecode(described.stdout) + "\n" * 5).split("\n")[:6]
        if system != "Linux" or processor not in seccomp.MACHINES:
            return f"bubblewrap needs Linux on x86_64 or aarch64, and this is {system} on {processor}"
        program = await find_program(self.ctx[FileSystem], subprocess, "bwrap", workspace)
        if program is None:
            return f"bubblewrap is not installed. {_INSTALL}"
        # bubblewrap dies of Ctrl-C or SIGTERM, and the program with it, before that could react to them.
        signals, inside = ("trap '' INT QUIT TERM; ", [env, "--default-signal"]) if resets == "0" else ("", [])
        rules = "".join(f"\\{byte:o}" for byte in seccomp.program(processor))
        launcher = [
            *("/bin/sh", "-c", f"{signals}exec 4<&0; printf '{rules}' | \"$@\" 3<&0 <&4 4<&-", "sh", program),
            *("--seccomp", "3", "--die-with-parent", "--unshare-pid", "--unshare-ipc", "--unshare-uts"),
            *("--cap-drop", "ALL"),
            # Root keeps its way with other users' files, which read-only mounts overrule.
            *(("--cap-add", "CAP_DAC_OVERRIDE", "--cap-add", "CAP_FOWNER") if user == "0" else ()),
            *("--ro-bind", "/", "/"),
        ]
        trial = await subprocess.run([*launcher, "--unshare-net", *_KERNEL, "--", *inside, "/bin/sh", "-c", ":"])
        if trial.status:
            said = trial.stderr.decode("utf-8", "replace").strip()[-300:]
            return f"bubblewrap cannot run here ({said}). Allow it user namespaces, in the container or in AppArmor"
        machine = self._working[workspace] = _Machine(launcher, inside, path.split(":"))
        return machine


# Root could otherwise set kernel parameters, which takes no capability.
_KERNEL = ("--dev", "/dev", "--proc", "/proc", "--ro-bind", "/proc/sys", "/proc/sys")


def _mounts(confinement: Confinement, path: list[str]) -> Iterator[Sequence[str]]:
    """In order: a later mount covers an earlier one."""
    hidden = [*confinement.hidden_folders, *confinement.hidden_files]
    yield _KERNEL
    yield "--bind", confinement.temp, _TMP
    # What the work needs of the real /tmp. Being mounts, these names cannot be swapped for symlinks.
    used = (confinement.cwd, confinement.temp, *confinement.related, *path)
    needed = [steps[1] for item in used if len(steps := lineage(item, _TMP)) > 1]
    for folder in dict.fromkeys(needed):
        yield "--ro-bind-try", folder, folder
    yield "--bind", confinement.temp, confinement.temp
    for root in confinement.writable:
        # A mount point cannot be moved, even once covered; and covered, it does not break renames across it.
        above = {step for item in (*confinement.read_only, *hidden) for step in lineage(dirname(item), root)[1:]}
        for folder in sorted(above):
            yield "--ro-bind", folder, folder
        yield "--bind", root, root
        if root == "/":
            yield _KERNEL
    for item in sorted(confinement.read_only):
        yield "--ro-bind", item, item
    seen = [confinement.cwd, *needed]
    visible = [item for item in hidden if not within(item, _TMP) or any(within(item, top) for top in seen)]
    for item in visible:
        if any(item != outer and within(item, outer) for outer in confinement.hidden_folders):
            continue
        if item in confinement.hidden_folders:
            yield "--tmpfs", item, "--remount-ro", item
        else:
            yield "--ro-bind", "/dev/null", item  # Devices do not work there, so opening it is refused.
