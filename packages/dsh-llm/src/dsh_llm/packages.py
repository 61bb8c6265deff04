"""Which of dsh's own packages has what. Nothing here is ever imported."""

from collections.abc import Mapping

_ADAPTERS = {
    "llm-anthropic": ["anthropic"],
    "llm-deepseek": ["deepseek"],
    "llm-echo": ["echo"],
    "llm-ollama": ["ollama"],
    "llm-openai-compat": [
        *("openai", "azure", "openrouter", "groq", "mistral", "gemini", "xai", "qwen", "kimi", "glm"),
        *("vllm", "llamacpp", "lmstudio"),
    ],
}
_OTHERS = {
    "dsh-agent": [
        "agents",
        "agent-loop",
        "agent_loop",
        "session",
        "sessions",
        "system-prompt",
        "system_prompt",
        "tools",
    ],
    "dsh-workspace": ["fs", "shell", "subprocess", "tool-bash", "tool-fs", "tool-fs-search"],
    "dsh-cluster": ["session-postgres", "task-runner-temporal"],
    "dsh-mcp": ["mcp"],
    "dsh-web": ["web"],
}

SHIPPED_ROUTES: Mapping[str, str] = {route: row for row, routes in _ADAPTERS.items() for route in routes}
"""The row of each route that comes with dsh, whether or not its package is installed."""
BY_ROW_OR_SERVICE = {row: f"dsh-{row}" for row in _ADAPTERS} | {
    name: package for package, names in _OTHERS.items() for name in names
}
