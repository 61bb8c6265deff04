"""Agents: the session log, tools, the system prompt and the loop, each a plugin."""

from .agent import Agent, ModelSettings
from .agents import AgentOptions, Agents
from .asking import APPROVAL, QUESTION, Approval, Decision, Question, approve, ask_user
from .commands import Command, Commands, Outcome
from .context import AgentContext, ToolsContext
from .default_model import DefaultModel
from .errors import AgentError, ToolError
from .hooks import AGENT_REQUEST, REQUEST_ERROR, TURN_ENDED, TURN_STARTED, TURN_STOPPING, WORKSPACE, AgentLoop, Stop
from .inbox import Prompt
from .policies.compaction import Compaction
from .prices import Prices
from .prompt import SystemPrompt
from .session.event import Event
from .session.export import from_jsonl, to_jsonl, to_markdown
from .session.service import SESSION_DELETED, Sessions
from .session.session import SESSION_DELTA, SESSION_EVENT, Session
from .session.store import Record, SessionInfo, SessionStore, StoredSession
from .session.transcript import Spent, Transcript
from .session.words import search_text
from .tools.function import function_tool
from .tools.service import TOOL_EXECUTE, Tools
from .tools.tool import Tool, ToolCall, ToolResult
from .turn import AgentEvent, RunResult, Turn, TurnStoppedError, TurnStream

__all__ = [
    "AGENT_REQUEST",
    "APPROVAL",
    "QUESTION",
    "REQUEST_ERROR",
    "SESSION_DELETED",
    "SESSION_DELTA",
    "SESSION_EVENT",
    "TOOL_EXECUTE",
    "TURN_ENDED",
    "TURN_STARTED",
    "TURN_STOPPING",
    "WORKSPACE",
    "Agent",
    "AgentContext",
    "AgentError",
    "AgentEvent",
    "AgentLoop",
    "AgentOptions",
    "Agents",
    "Approval",
    "Command",
    "Commands",
    "Compaction",
    "Decision",
    "DefaultModel",
    "Event",
    "ModelSettings",
    "Outcome",
    "Prices",
    "Prompt",
    "Question",
    "Record",
    "RunResult",
    "Session",
    "SessionInfo",
    "SessionStore",
    "Sessions",
    "Spent",
    "Stop",
    "StoredSession",
    "SystemPrompt",
    "Tool",
    "ToolCall",
    "ToolError",
    "ToolResult",
    "Tools",
    "ToolsContext",
    "Transcript",
    "Turn",
    "TurnStoppedError",
    "TurnStream",
    "approve",
    "ask_user",
    "from_jsonl",
    "function_tool",
    "search_text",
    "to_jsonl",
    "to_markdown",
]
