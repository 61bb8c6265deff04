"""A working agent: the `base` bundle, and `Harness` to run it from Python."""

from .harness import Harness

__all__ = ["Harness"]
