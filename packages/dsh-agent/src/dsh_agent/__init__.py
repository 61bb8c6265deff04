"""Agents: the session log, tools, the system prompt and the loop, each a plugin."""

from .agent import Agent, ModelSettings
from .agents import AgentOptions, Agents
from .context import AgentContext, ToolsContext
from .default_model import DefaultModel
from .errors import AgentError, ToolError
from .hooks import AGENT_REQUEST, REQUEST_ERROR, TURN_STOPPING, AgentLoop, Stop
from .prompt import SystemPrompt
from .session.event import Event
from .session.service import Sessions
from .session.session import SESSION_DELTA, SESSION_EVENT, Session
from .session.store import Record, SessionInfo, SessionStore, StoredSession
from .session.transcript import derive_messages
from .tools.function import function_tool
from .tools.service import TOOL_EXECUTE, Tools
from .tools.tool import Tool, ToolCall, ToolResult
from .turn import AgentEvent, RunResult, TurnStoppedError, TurnStream

__all__ = [
    "AGENT_REQUEST",
    "REQUEST_ERROR",
    "SESSION_DELTA",
    "SESSION_EVENT",
    "TOOL_EXECUTE",
    "TURN_STOPPING",
    "Agent",
    "AgentContext",
    "AgentError",
    "AgentEvent",
    "AgentLoop",
    "AgentOptions",
    "Agents",
    "DefaultModel",
    "Event",
    "ModelSettings",
    "Record",
    "RunResult",
    "Session",
    "SessionInfo",
    "SessionStore",
    "Sessions",
    "Stop",
    "StoredSession",
    "SystemPrompt",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "Tools",
    "ToolsContext",
    "TurnStoppedError",
    "TurnStream",
    "derive_messages",
    "function_tool",
]
