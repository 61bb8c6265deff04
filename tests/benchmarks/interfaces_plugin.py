"""The plugin that interfaces.py loads: some tools, and the models that provider.py lacks. The id picks the answer:

prose-N      N paragraphs of Markdown, a word a delta
json-N       an object with N records
calls-N      N calls of `add` in one step, then a paragraph
result-N     a call of `log` for N lines, then a paragraph
children-N   N subagents in one step, then a paragraph
"""

import json
import re

from cordis import PluginConfig
from dsh_agent import function_tool
from dsh_llm import Finish, FinishReason, LlmAdapter, TextDelta, ToolCallDelta, Usage, UsageChunk

inject = ["llm", "tools"]

CALLS = {
    "calls": lambda size: [("add", {"a": n, "b": 1}) for n in range(size)],
    "result": lambda size: [("log", {"lines": size})],
    "children": lambda size: [("subagent", {"task": f"Part {n}", "model": "bench/prose-1"}) for n in range(size)],
}


class Config(PluginConfig):
    spare_tools: int = 0


def prose(paragraphs):
    """About 100 bytes each, in two scripts."""
    text = "Step {0} reads `shard_{0}.csv`, **drops** the café's rows, then 写入第{0}个数据库 and [logs it](#n{0}).\n\n"
    return "".join(map(text.format, range(paragraphs)))


async def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def log(lines: int) -> str:
    """Read the end of the log."""
    return prose(lines)


class Model(LlmAdapter):
    async def stream(self, options):
        kind, _, size = options.model.partition("-")
        answered = options.purpose or options.messages[-1].content[0].type == "tool-result"
        calls = CALLS[kind](int(size)) if kind in CALLS and not answered else []
        for index, (name, arguments) in enumerate(calls):
            yield ToolCallDelta(index, f"call_{len(options.messages)}_{index}", name, json.dumps(arguments))
        if kind == "json":
            text = json.dumps({"records": [{"name": f"Town {n}", "people": n} for n in range(int(size))]})
        else:
            text = "" if calls else prose(int(size) if kind == "prose" else 1)
        for word in re.finditer(r"\S+\s*", text):
            yield TextDelta(0, word[0])
        yield UsageChunk(Usage(input_tokens=40 * len(options.messages), output_tokens=len(text) // 4))
        yield Finish(FinishReason("tool-calls" if calls else "stop"))


def apply(ctx, config):
    ctx.llm.register_adapter(["bench"], Model())
    ctx.tools.register(function_tool(add, parallel=True))
    ctx.tools.register(log)
    for number in range(config.spare_tools):
        ctx.tools.register(function_tool(add, name=f"add_{number}"))
