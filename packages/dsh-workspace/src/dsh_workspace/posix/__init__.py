"""The system calls behind `ctx.fs` and `ctx.subprocess`, for those who write a provider. They block.

A provider for another machine can send this package's source there: it needs only the standard library of Python 3.8.
"""

from .child import SYSTEM_PATH, Child
from .files import Files

__all__ = ["SYSTEM_PATH", "Child", "Files"]
