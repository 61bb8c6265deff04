"""The tools of MCP servers, for dsh agents. The row `mcp` provides `ctx.mcp`.

Nothing is imported here, because `dsh --help` loads this package.
"""
