"""A message is two lengths, a JSON array, and raw bytes."""

from __future__ import annotations

import json
import struct

LENGTHS = struct.Struct("!II")
READY = b"\0dsh-ready\0"
"""All before it is noise, such as a start-up file prints."""
WINDOW = 2 << 20
"""How much of a program's output may be unread."""
PULSE_SECONDS = 10


def pack(message: list[object], data: bytes = b"") -> bytes:
    text = json.dumps(message, separators=(",", ":")).encode()
    return LENGTHS.pack(len(text), len(data)) + text + data
