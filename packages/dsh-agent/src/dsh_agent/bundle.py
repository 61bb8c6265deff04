"""The `agent` bundle: the rows of an agent that has no workspace."""

from cordis.loader import Bundle

_PARTS = ("session", "tools", "system-prompt", "agent-loop", "agent-default-model", "agents", "prices", "commands")
_POLICIES = ("llm-retry", "llm-fallback", "agent-limits", "compaction", "tool-output", "tool-repeats", "tool-subagent")

bundle = Bundle(
    [
        {"insert": [{"id": "session-store", "name": "session-sqlite"}]},
        {"insert": [{"id": name, "name": name} for name in (*_PARTS, *_POLICIES)]},
        {"insert": [{"id": "plugins", "discover": "dsh.plugins"}]},
    ],
    extends=["llm"],
)
