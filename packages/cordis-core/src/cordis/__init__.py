"""Cordis: a small kernel that composes a program from plugins."""

from .config import PluginConfig
from .context import Context, open_context
from .effects import Effect
from .errors import ConfigError, CordisError, explain, suggest
from .events import Emit, Next, Parallel, Scope, Serial, Waterfall
from .fiber import PLUGIN_ERROR, Fiber, State
from .plugins import plugin
from .service import Service

__all__ = [
    "PLUGIN_ERROR",
    "ConfigError",
    "Context",
    "CordisError",
    "Effect",
    "Emit",
    "Fiber",
    "Next",
    "Parallel",
    "PluginConfig",
    "Scope",
    "Serial",
    "Service",
    "State",
    "Waterfall",
    "explain",
    "open_context",
    "plugin",
    "suggest",
]
