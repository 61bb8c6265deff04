"""The world that an agent works in: files, processes, the sandbox, and the tools on top of them."""

from .context import WorkspaceContext
from .environment import is_secret, without_secrets
from .fs import Disk, FileSystem, Stat
from .images import MAX_IMAGE_BYTES, image_type
from .permissions import SANDBOX_MODES, Permissions
from .posix.files import Entry, FileChangedError
from .sandbox import Confinement, Sandbox
from .shell import Access, Command, Shell
from .subprocess import Process, Subprocess, TerminalSize

__all__ = [
    "MAX_IMAGE_BYTES",
    "SANDBOX_MODES",
    "Access",
    "Command",
    "Confinement",
    "Disk",
    "Entry",
    "FileChangedError",
    "FileSystem",
    "Permissions",
    "Process",
    "Sandbox",
    "Shell",
    "Stat",
    "Subprocess",
    "TerminalSize",
    "WorkspaceContext",
    "image_type",
    "is_secret",
    "without_secrets",
]
