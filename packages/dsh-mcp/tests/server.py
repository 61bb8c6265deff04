"""An MCP server on the standard library alone, which starts at once and can misbehave. It speaks the 2025 protocol."""

import json
import os
import sys
import time
from pathlib import Path

mode = sys.argv[1] if len(sys.argv) > 1 else ""
tools = ["reply", "facts", "die", "freeze", "grow", "refuse", "odd name.", "x" * 80]
if log := os.environ.get("STARTS"):
    with open(log, "a") as file:
        print(os.getpid(), file=file)
if mode == "crash":
    sys.exit(f"bad token {os.environ['TOKEN']}")
if mode == "once" and Path(log).read_text().count("\n") > 1:
    sys.exit("Not again")
while mode == "late" and not Path(sys.argv[2]).exists():
    time.sleep(0.02)


def send(**message):
    print(json.dumps({"jsonrpc": "2.0", **message}), flush=True)


def text(value):
    return {"content": [{"type": "text", "text": value}]}


def run(name, arguments):
    if name == "die":
        os._exit(1)
    if name == "freeze":
        time.sleep(600)
    if name == "grow":
        tools[:] = [*tools[1:], "new"]
        send(method="notifications/tools/list_changed")
    if name == "facts":
        return text(json.dumps({"pid": os.getpid(), "env": dict(os.environ), "cwd": os.getcwd(), "args": sys.argv[1:]}))
    return arguments if name == "reply" else text(f"ran {name}")


print("A banner that is not JSON", flush=True)
print("noise " * 50_000, file=sys.stderr)
for line in sys.stdin:
    request = json.loads(line)
    method, params = request["method"], request.get("params") or {}
    if "id" not in request:
        continue
    if method == "initialize":
        about = {"capabilities": {"tools": {"listChanged": True}}, "serverInfo": {"name": "test", "version": "1"}}
        send(id=request["id"], result={"protocolVersion": "2025-06-18", **about})
    elif method == "tools/list":
        start = int(params.get("cursor") or 0)
        page = [
            {"name": name, "inputSchema": {"type": "object"}, "annotations": {"readOnlyHint": name == "facts"}}
            for name in tools[start : start + 3]
        ]
        send(id=request["id"], result={"tools": page, **({"nextCursor": str(start + 3)} if tools[start + 3 :] else {})})
    elif method == "tools/call" and params["name"] != "refuse":
        send(id=request["id"], result=run(params["name"], params.get("arguments")))
    else:
        send(id=request["id"], error={"code": -32601, "message": "Not here"})
