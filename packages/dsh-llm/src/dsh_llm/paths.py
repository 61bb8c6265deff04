"""Where dsh keeps a user's config and data."""

import os
from pathlib import Path


def home() -> Path:
    """`$DSH_HOME`, else `~/.dsh-py`. It may not exist yet."""
    return Path(os.environ.get("DSH_HOME", "").strip() or "~/.dsh-py").expanduser().absolute()
