"""Types for the `ctx` of plugins that use this package's services. Inject the ones that you use."""

from cordis import Context
from dsh_llm import LlmContext

from .agents import Agents
from .commands import Commands
from .policies.compaction import Compaction
from .prices import Prices
from .prompt import SystemPrompt
from .session.service import Sessions
from .tools.service import Tools


class ToolsContext(Context):
    """The type of `ctx` for a plugin that injects `tools`."""

    tools: Tools


class AgentContext(LlmContext, ToolsContext):
    """The type of `ctx` for a plugin that injects any of the agent's services."""

    agents: Agents
    commands: Commands
    compaction: Compaction
    prices: Prices
    sessions: Sessions
    system_prompt: SystemPrompt
