"""Test agents and adapters with no key and no network."""

from . import chat
from .loopback import LoopbackProvider, Request, Response
from .scripted import ScriptedAdapter, call

__all__ = ["LoopbackProvider", "Request", "Response", "ScriptedAdapter", "call", "chat"]
