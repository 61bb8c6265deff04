"""Types for the `ctx` of plugins that use this package's services. Inject the ones that you use."""

from cordis import Context
from dsh_llm import LlmContext

from .agents import Agents
from .prompt import SystemPrompt
from .session.service import Sessions
from .tools.service import Tools


class ToolsContext(Context):
    tools: Tools


class AgentContext(LlmContext, ToolsContext):
    agents: Agents
    sessions: Sessions
    system_prompt: SystemPrompt
