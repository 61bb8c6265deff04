"""What editors send, as dsh takes it; and text and diffs, as editors show them."""

import base64
import re
from collections.abc import Sequence
from typing import Any

from acp import schema
from dsh_agent import AgentError, Prompt
from dsh_llm import ImageBlock, TextBlock

MAX_PROMPT_BYTES = 32 << 20

_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def read_prompt(blocks: Sequence[Any]) -> list[Prompt]:
    """What was typed is a `str`, so that nothing attached can be taken for a slash command."""
    parts: list[Prompt] = []
    for block in blocks:
        if block.type == "text":
            parts.append(block.text)
        elif block.type == "resource_link":
            parts.append(TextBlock(f"[{block.name}]({block.uri})"))
        elif block.type != "resource":
            parts.append(_image(block.data, block.mime_type))
        elif isinstance(block.resource, schema.TextResourceContents):
            parts.append(TextBlock(f"\n{block.resource.uri}\n{fenced(block.resource.text)}\n"))
        else:
            parts.append(_image(block.resource.blob, block.resource.mime_type))
    sizes = (len(p if isinstance(p, str) else p.text if p.type == "text" else p.data) for p in parts)
    if sum(sizes) > MAX_PROMPT_BYTES:
        raise AgentError(f"The prompt is over the limit of {MAX_PROMPT_BYTES >> 20} MiB.", "INVALID_PROMPT")
    return parts


def _image(encoded: str, media_type: str | None) -> ImageBlock:
    if media_type not in _IMAGE_TYPES:
        raise AgentError(f"A prompt may hold text and {', '.join(_IMAGE_TYPES)}, not {media_type}.", "INVALID_PROMPT")
    try:
        return ImageBlock(base64.b64decode("".join(encoded.split()), validate=True), media_type)
    except ValueError:
        raise AgentError("An image in the prompt is not base64.", "INVALID_PROMPT") from None


def mcp_definitions(servers: Sequence[Any]) -> dict[str, dict[str, object]]:
    """The protocol's list of MCP servers, as an `mcpServers` object."""

    def define(server: Any) -> dict[str, object]:
        if isinstance(server, schema.McpServerStdio):
            return {"command": server.command, "args": server.args, "env": {v.name: v.value for v in server.env}}
        if isinstance(server, schema.HttpMcpServer | schema.SseMcpServer):
            return {"type": server.type, "url": server.url, "headers": {h.name: h.value for h in server.headers}}
        raise AgentError(f"The MCP server {server.name!r} has a transport that dsh does not speak.", "UNSUPPORTED")

    return {server.name: define(server) for server in servers}


def shown(content: str | schema.ImageContentBlock) -> schema.ContentToolCallContent:
    """A part of a tool call's card."""
    block = schema.TextContentBlock(text=content) if isinstance(content, str) else content
    return schema.ContentToolCallContent(content=block)


# Editors read all text as Markdown, in which a tool's output could hide words or load an image.


def _ticks(text: str, least: int) -> str:
    return "`" * max(least, 1 + max(map(len, re.findall("`+", text)), default=0))


def fenced(text: str, language: str = "") -> str:
    fence = _ticks(text, 3)
    return "\n".join([fence + language, text.removesuffix("\n"), fence])


def code(line: str, limit: int) -> str:
    line = line if len(line) <= limit else f"{line[:limit]}…"
    ticks, space = _ticks(line, 1), " " * ("`" in line)
    return f"{ticks}{space}{line}{space}{ticks}"


def escaped(text: str) -> str:
    return re.sub(r"[\\`*_\[\]<>&~]", r"\\\g<0>", " ".join(text.split()))


def diffs(unified: str, path: str) -> list[Any]:
    """Each hunk as the protocol's pair of texts. A diff that is cut short or has no hunk is shown as it is."""
    head, *hunks = re.split(r"(?:^|(?<=\n))@@ [^\n]*\n", unified)
    pairs = []
    for hunk in hunks:
        lines = re.findall(r"([^\n])([^\n]*)(?:\n\\[^\n]*\n?|(\n))?", hunk)
        if any(sign not in " +-" for sign, _, _ in lines):
            break
        old, new = ("".join(text + end for sign, text, end in lines if sign != other) for other in "+-")
        is_new = head.startswith("--- /dev/null")
        pairs.append(schema.FileEditToolCallContent(path=path, old_text=None if is_new else old, new_text=new))
    return pairs if hunks and len(pairs) == len(hunks) else [shown(fenced(unified, "diff"))]
