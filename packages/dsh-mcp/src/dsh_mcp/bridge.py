"""A server's tool as a dsh tool."""

import base64
import hashlib
import json
import re
from typing import Any

from dsh_agent import Tool, ToolCall, ToolError, ToolResult, approve
from dsh_llm import ImageBlock, TextBlock, ToolSchema
from dsh_workspace import MAX_IMAGE_BYTES, Permissions, image_type
from mcp import types
from pydantic_core import from_json

from .connection import Connection

MAX_NAME_CHARS = 64


def tool_name(server: str, tool: str) -> str:
    """A name that every provider takes. One that had to change, or could be another server's, ends in a hash."""
    name = f"mcp__{server}__{tool}"
    safe = re.sub(r"[^A-Za-z0-9_-]", "_", name)
    if safe == name and len(name) <= MAX_NAME_CHARS and "__" not in f"{server}_":
        return name
    digest = hashlib.sha256(json.dumps([server, tool]).encode()).hexdigest()[:8]
    return f"{safe[: MAX_NAME_CHARS - 9]}_{digest}"


def bridge(connection: Connection, listed: types.Tool, *, ask: bool, patience: float) -> Tool:
    server = connection.launch.name
    name = tool_name(server, listed.name)
    only_reads = bool(listed.annotations and listed.annotations.read_only_hint)

    async def run(call: ToolCall) -> ToolResult:
        arguments = _arguments(call.arguments)
        permissions = call.agent.ctx.get(Permissions)
        guarded = not only_reads and permissions is not None and permissions.mode(call.agent) == "read-only"
        if ask or guarded:
            why = "is set to ask" if ask else "runs outside the read-only sandbox"
            subject = f"{listed.name} {json.dumps(arguments, ensure_ascii=False, indent=2)}"
            await approve(
                call, reason=f"The MCP server {server!r} {why}.", subject=subject, key=f"every call of {name}"
            )
        result = await connection.call(listed.name, arguments, patience)
        blocks = list(map(_block, result.content))
        if result.structured_content is not None and not blocks:  # Otherwise it repeats them.
            blocks.append(TextBlock(json.dumps(result.structured_content, ensure_ascii=False)))
        if not result.is_error:
            return ToolResult(tuple(blocks))
        told = [TextBlock(connection.launch.redact(b.text)) if b.type == "text" else b for b in blocks]
        return ToolResult(tuple(told) or (TextBlock("The tool failed, and gave no reason."),), "MCP_ERROR")

    parameters = {"type": "object", "properties": {}, **listed.input_schema}
    return Tool(ToolSchema(name, listed.description or listed.title or "", parameters), run, parallel=only_reads)


def _arguments(text: str) -> dict[str, Any]:
    try:
        arguments = from_json(text.strip() or "{}", allow_inf_nan=False)
    except ValueError as error:
        raise ToolError(f"The arguments are not JSON: {error}.", "INVALID_ARGS") from None
    if not isinstance(arguments, dict):
        raise ToolError("The arguments must be a JSON object.", "INVALID_ARGS")
    return arguments


def _block(part: types.ContentBlock) -> TextBlock | ImageBlock:
    if part.type == "text":
        return TextBlock(part.text)
    if part.type == "resource_link":
        return TextBlock(f"Link: {' '.join(filter(None, [part.name, f'<{part.uri}>', part.description]))}")
    if part.type != "resource":
        return _binary(part.data, part.mime_type)
    if isinstance(part.resource, types.TextResourceContents):
        return TextBlock(f"Resource <{part.resource.uri}>:\n{part.resource.text}")
    return _binary(part.resource.blob, part.resource.mime_type or "an unknown type")


def _binary(encoded: str, media_type: str) -> TextBlock | ImageBlock:
    """An image that a provider refuses would fail every later request of the session, so it must not be logged."""
    try:
        data = base64.b64decode(encoded)
    except ValueError:
        return TextBlock(f"[The server sent {media_type} that is not base64.]")
    if (kind := image_type(data)) is None:
        return TextBlock(f"[The server sent {len(data):,} bytes of {media_type}, which a model cannot be shown.]")
    if len(data) > MAX_IMAGE_BYTES:
        return TextBlock(f"[The server sent an image that is over the limit of {MAX_IMAGE_BYTES:,} bytes.]")
    return ImageBlock(data, kind)
