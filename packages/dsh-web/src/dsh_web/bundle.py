"""The `web` bundle."""

from cordis.loader import Bundle

bundle = Bundle([{"insert": [{"id": name, "name": name} for name in ("session-title", "web")]}], extends=["base"])
