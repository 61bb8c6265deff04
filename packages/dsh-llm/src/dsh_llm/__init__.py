"""Messages, streams and adapters: what dsh and every model provider agree on."""

from .adapter import LlmAdapter, ModelInfo, Option, ProviderInfo
from .assembler import Assembler
from .bundle import LlmContext, open_llm
from .chunks import (
    BlockEnd,
    BlockStart,
    Delta,
    Finish,
    FinishKind,
    FinishReason,
    ReasoningDelta,
    StreamChunk,
    TextDelta,
    ToolCallDelta,
    Usage,
    UsageChunk,
)
from .contract import new_call_id
from .credentials import ApiKey, Credentials, KeyConfig, Secret
from .doctor import DOCTOR, Finding
from .errors import Failure, LlmError
from .messages import (
    Block,
    ImageBlock,
    Message,
    ReasoningBlock,
    ReplayState,
    TextBlock,
    ToolCallBlock,
    ToolResultBlock,
    well_formed,
)
from .options import ForceTool, GenerateOptions, Settings, ToolChoice, ToolSchema
from .packages import SHIPPED_ROUTES
from .paths import home
from .reply import Reply, describe_invalid, parse_output
from .retry import TRANSIENT, RetryPolicy
from .service import ADAPTERS_UPDATED, REQUEST, STREAM, Llm
from .stream import Stream

__all__ = [
    "ADAPTERS_UPDATED",
    "DOCTOR",
    "REQUEST",
    "SHIPPED_ROUTES",
    "STREAM",
    "TRANSIENT",
    "ApiKey",
    "Assembler",
    "Block",
    "BlockEnd",
    "BlockStart",
    "Credentials",
    "Delta",
    "Failure",
    "Finding",
    "Finish",
    "FinishKind",
    "FinishReason",
    "ForceTool",
    "GenerateOptions",
    "ImageBlock",
    "KeyConfig",
    "Llm",
    "LlmAdapter",
    "LlmContext",
    "LlmError",
    "Message",
    "ModelInfo",
    "Option",
    "ProviderInfo",
    "ReasoningBlock",
    "ReasoningDelta",
    "ReplayState",
    "Reply",
    "RetryPolicy",
    "Secret",
    "Settings",
    "Stream",
    "StreamChunk",
    "TextBlock",
    "TextDelta",
    "ToolCallBlock",
    "ToolCallDelta",
    "ToolChoice",
    "ToolResultBlock",
    "ToolSchema",
    "Usage",
    "UsageChunk",
    "describe_invalid",
    "home",
    "new_call_id",
    "open_llm",
    "parse_output",
    "well_formed",
]
