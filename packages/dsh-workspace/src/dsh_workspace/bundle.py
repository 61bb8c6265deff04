"""The `workspace` bundle: files, and the tools on top of them."""

from cordis.loader import Bundle

bundle = Bundle(
    [
        {
            "insert": [
                {"id": "fs", "name": "fs-local"},
                {"id": "tool-fs", "name": "tool-fs"},
                {"id": "tool-fs-search", "name": "tool-fs-search"},
                {"id": "workspace-prompt", "name": "workspace-prompt"},
            ]
        }
    ],
    extends=["agent"],
)
