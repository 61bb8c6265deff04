"""Where and against what the figures were taken."""

import os
import platform
import re
import sys
from datetime import date
from pathlib import Path

from rig import measure, program, table

PEERS = ["openai", "anthropic", "ollama", "litellm", "pydantic-ai-slim", "openai-agents", "langgraph"]
VERSIONS = (
    "import sys; from importlib.metadata import version; print(*(f'{n} {version(n)}' for n in sys.argv[1:]), sep=', ')"
)


def versions(python, *names):
    return measure([python, "-c", VERSIONS, *names]).output.decode().strip()


processor = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
table(
    [
        ("Taken on", str(date.today())),
        ("Machine", f"{os.cpu_count()} cores of {processor[1] if processor else platform.machine()}, Linux"),
        ("dsh", f"Python {platform.python_version()}, {versions(sys.executable, 'aiohttp', 'httpx', 'pydantic')}"),
        ("Peers", versions(program("peers"), *PEERS)),
        ("The original", versions(program("original"), "deepseek-harness-sdk")),
    ],
    words=2,
)
