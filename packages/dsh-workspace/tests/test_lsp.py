import json
import shutil
import sys
import sysconfig

import pytest

TY = shutil.which("ty", path=sysconfig.get_path("scripts"))

# A server that sends diagnostics unasked, and points at whatever file it is told to.
PUSHY = r"""
import json, sys
def say(**message):
    text = json.dumps({"jsonrpc": "2.0", **message})
    print(f"Content-Length: {len(text)}\r\n\r\n{text}", end="", flush=True)
while size := sys.stdin.buffer.readline():
    while sys.stdin.buffer.readline().strip(): pass
    message = json.loads(sys.stdin.buffer.read(int(size.split()[1])))
    method, span = message["method"], {"start": {"line": 0, "character": 0}}
    if method == "initialize":
        say(method="odd/news")
        say(id=message["id"], result={"capabilities": {}})
    elif method == "textDocument/didOpen":
        opened = message["params"]["textDocument"]
        if opened["text"] == "crash": sys.exit("out of cheese")
        for version, text in ((opened["version"], "fresh"), (0, "stale")):
            found = [{"range": span, "message": text, "severity": 2}]
            say(method="textDocument/publishDiagnostics", params={"uri": opened["uri"], "version": version, "diagnostics": found})
    elif method == "textDocument/definition":
        say(id=message["id"], result={"uri": opened["uri"].replace("a.toy", ".env"), "range": span})
"""


@pytest.fixture
def patches(workspace):
    languages = {
        "python": {"extensions": {".py": "python"}, "commands": [["no-such-server"], [TY, "server"]]},
        "toy": {"extensions": {".toy": "toy"}, "commands": [[sys.executable, "-c", PUSHY]]},
        "go": {"extensions": {".go": "go"}, "commands": [["no-such-gopls"]]},
    }
    return [{"id": "tool-lsp", "config": {"languages": languages}}]


@pytest.fixture(autouse=True)
def project(files):
    files(
        {
            "shapes.py": "\ufeff# Shapes\r\ndef area(side: int) -> int:\r\n    return side * side\r\n",
            "my app/main.py": 'import shapes\nprint("😀😀😀😀😀😀", shapes.area(2))\n',
            "a.toy": "word",
            ".env": "KEY=hush",
        }
    )


async def test_definition_and_references(tool):
    assert await tool("lsp", operation="definition", file_path="my app/main.py", line=2, symbol="shapes.area") == (
        "shapes.py:2: def area(side: int) -> int:"
    )
    assert await tool("lsp", operation="references", file_path="shapes.py", line=2, symbol="area") == (
        'my app/main.py:2: print("😀😀😀😀😀😀", shapes.area(2))\nshapes.py:2: def area(side: int) -> int:'
    )


async def test_diagnostics_follow_changes_to_other_files(tool, files, workspace):
    async def problems():
        return await tool("lsp", operation="diagnostics", file_path="my app/main.py")

    assert await problems() == "No problems."
    files({"shapes.py": "def area(side: str) -> str:\n    return side\n"})
    assert (await problems()).startswith("my app/main.py:2: error: Argument to function `area`")
    (workspace / "shapes.py").unlink()
    assert (await problems()).startswith("my app/main.py:1: error: Cannot resolve imported module `shapes`")


async def test_pushed_diagnostics_are_for_the_current_text_and_secrets_are_not_quoted(tool):
    assert await tool("lsp", operation="diagnostics", file_path="a.toy") == "a.toy:1: warning: fresh"
    assert await tool("lsp", operation="definition", file_path="a.toy", line=1, symbol="word") == ".env:1"


async def test_a_server_that_dies_is_an_error_and_starts_again(tool, files):
    files({"b.toy": "crash"})
    assert "out of cheese" in await tool("lsp", operation="diagnostics", file_path="b.toy")
    assert await tool("lsp", operation="diagnostics", file_path="a.toy") == "a.toy:1: warning: fresh"


async def test_mistakes_say_what_to_do(tool, files):
    files({"a.go": "package a", "a.xyz": "?"})
    assert "install one of: no-such-gopls" in await tool("lsp", operation="diagnostics", file_path="a.go")
    assert "set up for .xyz files" in await tool("lsp", operation="diagnostics", file_path="a.xyz")
    said = await tool("lsp", operation="definition", file_path="shapes.py", line=1, symbol="area")
    assert said == "Error: area is not on line 1, which reads: # Shapes"


async def test_the_two_schemas_are_small(ctx, agent):
    ours = [[s.name, s.description, s.parameters] for s in ctx.tools.schemas(agent) if s.name in ("terminal", "lsp")]
    assert len(ours) == 2
    assert len(json.dumps(ours, separators=(",", ":"))) <= 1100
