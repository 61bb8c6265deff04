"""The adapter contract as a pytest suite."""

from .rules import BrokenRuleError
from .suite import Conformance

__all__ = ["BrokenRuleError", "Conformance"]
