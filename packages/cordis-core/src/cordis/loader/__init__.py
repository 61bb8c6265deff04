"""Compose a plugin tree from bundles, profiles and patches."""

from .layers import Bundle, Patch
from .loader import Entry, Loader, boot
from .located import Env
from .rows import Row

__all__ = ["Bundle", "Entry", "Env", "Loader", "Patch", "Row", "boot"]
