"""The `agent` bundle: the rows of an agent that has no workspace."""

from cordis.loader import Bundle

bundle = Bundle(
    [
        {
            "insert": [
                {"id": "session-store", "name": "session-sqlite"},
                {"id": "session", "name": "session"},
                {"id": "tools", "name": "tools"},
                {"id": "system-prompt", "name": "system-prompt"},
                {"id": "agent-loop", "name": "agent-loop"},
                {"id": "agent-default-model", "name": "agent-default-model"},
                {"id": "agents", "name": "agents"},
                {"id": "llm-retry", "name": "llm-retry"},
                {"id": "agent-limits", "name": "agent-limits"},
            ]
        }
    ],
    extends=["llm"],
)
