"""Compose a plugin tree from bundles, profiles and patches."""

from .entry import Entry
from .layers import Bundle, Patch
from .loader import RELOAD_FAILED, RELOADED, Loader, boot
from .located import Env
from .rows import Row

__all__ = [
    "RELOADED",
    "RELOAD_FAILED",
    "Bundle",
    "Entry",
    "Env",
    "Loader",
    "Patch",
    "Row",
    "boot",
]
