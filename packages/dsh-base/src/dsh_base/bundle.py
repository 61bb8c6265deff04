"""The `base` bundle, on which the other profiles build."""

from cordis.loader import Bundle

bundle = Bundle([], extends=["llm", "agent", "workspace"])
