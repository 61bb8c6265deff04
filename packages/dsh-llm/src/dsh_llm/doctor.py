"""How a plugin adds its own checks to `dsh doctor`."""

from dataclasses import dataclass
from typing import Literal

from cordis import Parallel


@dataclass(frozen=True, slots=True)
class Finding:
    """One line of `dsh doctor`."""

    status: Literal["ok", "note", "problem"]
    """Only a problem makes the command fail."""
    subject: str
    message: str


DOCTOR: Parallel[list[Finding]] = Parallel("doctor/check")
"""Append findings to the list."""
