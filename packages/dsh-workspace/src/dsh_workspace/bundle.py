"""The `workspace` bundle: this machine's files and processes, the sandbox, and the tools on top of them."""

from cordis.loader import Bundle

_PROVIDERS = {"fs": "fs-local", "subprocess": "subprocess-local", "sandbox": "sandbox-bwrap", "shell": "shell-guarded"}
_PLUGINS = (
    "permissions",
    "workspace-prompt",
    "tool-fs",
    "tool-fs-search",
    "tool-bash",
    "tool-terminal",
    "tool-lsp",
    "tool-todo",
    "tool-ask",
    "instructions",
    "skills",
    "workspace-doctor",
)

bundle = Bundle(
    [{"insert": [{"id": id, "name": _PROVIDERS.get(id, id)} for id in (*_PROVIDERS, *_PLUGINS)]}], extends=["agent"]
)
