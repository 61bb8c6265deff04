"""Which distribution to install for what. Only errors use this: nothing here is ever imported."""

_ADAPTERS = {
    "llm-anthropic": ["anthropic"],
    "llm-deepseek": ["deepseek"],
    "llm-echo": ["echo"],
    "llm-ollama": ["ollama"],
    "llm-openai-compat": ["openai", "azure", "openrouter", "groq", "mistral", "gemini", "xai", "qwen", "kimi", "glm"],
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
    "dsh-workspace": ["fs", "tool-fs", "tool-fs-search"],
}

BY_ROUTE = {route: f"dsh-{row}" for row, routes in _ADAPTERS.items() for route in routes}
BY_ROW_OR_SERVICE = {row: f"dsh-{row}" for row in _ADAPTERS} | {
    name: package for package, names in _OTHERS.items() for name in names
}
