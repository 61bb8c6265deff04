import json
import subprocess
import sys

import pytest

PROGRAM = """
import atexit, json, sys
atexit.register(lambda: print(json.dumps(list(sys.modules))))
from dsh_cli.main import main
main()
"""


@pytest.mark.parametrize(
    ("command", "ours"),
    [
        (["--help"], {"dsh_acp", "dsh_acp.command", "dsh_mcp", "dsh_mcp.command"}),
        (["run", "-m", "echo", "Hi"], {"dsh_mcp", "dsh_mcp.server", "dsh_mcp.service", "dsh_otel"}),
    ],
)
def test_what_is_installed_but_unused_loads_no_library(dsh, command, ours):
    output = subprocess.check_output([sys.executable, "-c", PROGRAM, *command], stdin=subprocess.DEVNULL, text=True)
    modules = set(json.loads(output.splitlines()[-1]))

    assert {name for name in modules if name.startswith(("dsh_mcp", "dsh_acp", "dsh_otel"))} == ours
    assert not modules & {"mcp", "mcp_types", "acp", "opentelemetry", "httpx2"}
    assert command != ["--help"] or "pydantic" not in modules
