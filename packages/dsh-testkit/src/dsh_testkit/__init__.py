"""Test agents and adapters with no key and no network."""

from . import cases, chat
from .conformance import BrokenRuleError, Conformance
from .loopback import LoopbackProvider, Request, Response
from .scripted import ScriptedAdapter, call

__all__ = [
    "BrokenRuleError",
    "Conformance",
    "LoopbackProvider",
    "Request",
    "Response",
    "ScriptedAdapter",
    "call",
    "cases",
    "chat",
]
