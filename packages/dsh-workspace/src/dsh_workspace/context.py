"""This package's services, by name."""

from dsh_agent import AgentContext

from .fs import FileSystem
from .permissions import Permissions
from .sandbox import Sandbox
from .shell import Shell
from .subprocess import Subprocess


class WorkspaceContext(AgentContext):
    """The type of `ctx` for plugins that use this package's services. Inject the ones that you use."""

    fs: FileSystem
    subprocess: Subprocess
    shell: Shell
    sandbox: Sandbox
    permissions: Permissions
