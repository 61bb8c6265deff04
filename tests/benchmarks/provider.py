"""A loopback provider for four protocols. It prints its port. The model id picks the answer:

text-N       N text deltas
argument-N   one tool call of N bytes, 50 bytes a delta (Ollama sends a call whole)
paced-N      N text deltas, 20 ms apart
steps-N      a call to `add` until the history has N results, then a short text

A client that needs a model it knows may give the id as `user`. With no such id, the answer is text-5.
"""

import asyncio
import functools
import json
import re

MODEL = re.compile(rb'"(?:model|user)": ?"(text|argument|paced|steps)-(\d+)"')
PIECE = 50


def compact(value):
    return json.dumps(value, separators=(",", ":"))


def named(kind, **fields):
    return f"event: {kind}\ndata: {compact({'type': kind, **fields})}\n\n"


def chat(pieces, call_id):
    def event(delta, finish=None, **extra):
        choice = {"index": 0, "delta": delta, "logprobs": None, "finish_reason": finish}
        head = {"id": "chatcmpl-5f0c1e9a7b2d4c6e8f10a3b5", "object": "chat.completion.chunk", "created": 1798000000}
        return f"data: {compact({**head, 'model': 'm', 'system_fingerprint': 'fp_3c5a7e9b1d', 'choices': [choice], **extra})}\n\n"

    yield event({"role": "assistant", "content": ""})
    if call_id:
        yield event(
            {
                "tool_calls": [
                    {"index": 0, "id": call_id, "type": "function", "function": {"name": "add", "arguments": ""}}
                ]
            }
        )
    for piece in pieces:
        yield event({"tool_calls": [{"index": 0, "function": {"arguments": piece}}]} if call_id else {"content": piece})
    yield event(
        {}, "tool_calls" if call_id else "stop", usage={"prompt_tokens": 9, "completion_tokens": 9, "total_tokens": 18}
    )
    yield "data: [DONE]\n\n"


def responses(pieces, call_id):
    whole, where = "".join(pieces), {"item_id": "item_5f0c1e9a7b2d4c6e8f10a3b5", "output_index": 0}
    if call_id:
        item = {"type": "function_call", "id": where["item_id"], "call_id": call_id, "name": "add", "arguments": ""}
        done, kind = {**item, "arguments": whole}, "response.function_call_arguments.delta"
    else:
        item = {"type": "message", "id": where["item_id"], "role": "assistant", "content": []}
        done, kind = (
            {**item, "content": [{"type": "output_text", "text": whole, "annotations": []}]},
            "response.output_text.delta",
        )
        where |= {"content_index": 0, "logprobs": []}
    response = {"id": "resp_1", "object": "response", "model": "m", "output": []}
    yield named("response.created", response=response)
    yield named("response.output_item.added", output_index=0, item=item)
    for number, piece in enumerate(pieces):
        yield named(kind, sequence_number=number, **where, delta=piece)
    yield named("response.output_item.done", output_index=0, item=done)
    usage = {"input_tokens": 9, "output_tokens": 9}
    yield named("response.completed", response={**response, "status": "completed", "output": [done], "usage": usage})


def messages(pieces, call_id):
    usage = {"input_tokens": 9, "output_tokens": 9}
    yield named(
        "message_start",
        message={"id": "msg_1", "type": "message", "role": "assistant", "model": "m", "content": [], "usage": usage},
    )
    block = {"type": "tool_use", "id": call_id, "name": "add", "input": {}} if call_id else {"type": "text", "text": ""}
    yield named("content_block_start", index=0, content_block=block)
    for piece in pieces:
        delta = (
            {"type": "input_json_delta", "partial_json": piece} if call_id else {"type": "text_delta", "text": piece}
        )
        yield named("content_block_delta", index=0, delta=delta)
    yield named("content_block_stop", index=0)
    yield named("message_delta", delta={"stop_reason": "tool_use" if call_id else "end_turn"}, usage=usage)
    yield named("message_stop")


def ollama(pieces, call_id):
    def line(message, **extra):
        head = {"model": "m", "created_at": "2027-01-01T00:00:00.123456789Z"}
        return (
            compact({**head, "message": {"role": "assistant", "content": "", **message}, "done": False, **extra}) + "\n"
        )

    if call_id:
        yield line({"tool_calls": [{"function": {"name": "add", "arguments": json.loads("".join(pieces))}}]})
    else:
        yield from (line({"content": piece}) for piece in pieces)
    yield line({}, done=True, done_reason="stop", prompt_eval_count=9, eval_count=9)


PROTOCOLS = {b"/chat/completions": chat, b"/responses": responses, b"/messages": messages, b"/api/chat": ollama}


def chunk(text):
    """Each event is an HTTP chunk of its own, as from real providers."""
    data = text.encode()
    return b"%x\r\n%b\r\n" % (len(data), data)


@functools.lru_cache(maxsize=4)
def answer(protocol, kind, size, step):
    if kind == "argument":
        arguments = compact({"text": ("def f(x):\n    return {'x': x}\n" * size)[:size]})
        return list(map(chunk, protocol([arguments[i : i + PIECE] for i in range(0, len(arguments), PIECE)], "call_1")))
    if kind == "steps" and step < size:
        return list(map(chunk, protocol([compact({"a": step, "b": 1})], f"call_{step}")))
    return list(map(chunk, protocol([f" word{n}" for n in range(3 if kind == "steps" else size)], None)))


async def respond(head, body, writer):
    path = head.split()[1].partition(b"?")[0]
    protocol = next((protocol for end, protocol in PROTOCOLS.items() if path.endswith(end)), None)
    media = {None: b"application/json", ollama: b"application/x-ndjson"}.get(protocol, b"text/event-stream")
    writer.write(b"HTTP/1.1 200 OK\r\ntransfer-encoding: chunked\r\ncontent-type: %b\r\n\r\n" % media)
    if protocol is None:
        writer.write(chunk('{"data": []}') + chunk(""))
        return
    kind, size = found.groups() if (found := MODEL.search(body)) else (b"text", 5)
    pieces = answer(protocol, kind.decode(), int(size), body.count(b'"tool_call_id"'))
    if kind == b"paced":
        for piece in pieces[:-1]:
            writer.write(piece)
            await asyncio.sleep(0.02)
        pieces = pieces[-1:]
    writer.write(b"".join(pieces) + chunk(""))


async def serve(reader, writer):
    try:
        while head := await reader.readuntil(b"\r\n\r\n"):
            length = re.search(rb"(?i)content-length: *(\d+)", head)
            await respond(head, await reader.readexactly(int(length[1])) if length else b"", writer)
            await writer.drain()
    except (asyncio.IncompleteReadError, ConnectionError):
        writer.close()


async def main():
    server = await asyncio.start_server(serve, "127.0.0.1", 0, backlog=2048)
    print(server.sockets[0].getsockname()[1], flush=True)
    await server.serve_forever()


asyncio.run(main())
