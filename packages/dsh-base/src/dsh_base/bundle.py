"""The `base` bundle, on which the other profiles build."""

from cordis.loader import Bundle

bundle = Bundle(
    [{"insert": [{"id": "slash-commands", "name": "slash-commands"}]}], extends=["llm", "agent", "workspace"]
)
