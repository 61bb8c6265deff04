import json

import dsh_llm_openai_compat
from dsh_testkit import Conformance, Response, chat


class Route:
    plugin = dsh_llm_openai_compat
    model = "gateway/any"
    api: str

    def config(self, url):
        route = {"base_url": url, "api": self.api, "api_key": "test-key", "efforts": ["off", "high"]}
        return {"presets": [], "providers": {"gateway": route}}

    def side_requests(self, provider):
        provider.always("/models", Response.of_json({"data": [{"id": "any", "context_length": 8192}]}))


class TestChat(Route, chat.ChatConformance):
    api = "chat"

    def signed_response(self, signature):
        details = [{"type": "reasoning.encrypted", "data": signature, "index": 0}]
        return Response([chat.event({"reasoning_details": details}), *chat.reply("Hello").pieces])


def event(name, **fields):
    return f"data: {json.dumps({'type': f'response.{name}', **fields})}\n\n".encode()


END = event("completed", response={"status": "completed", "usage": {"input_tokens": 10, "output_tokens": 2}})


class TestResponses(Route, Conformance):
    api = "responses"

    def text_response(self, first, second):
        return Response([*(event("output_text.delta", output_index=1, delta=text) for text in (first, second)), END])

    def tool_response(self, call):
        item = {"type": "function_call", "id": "fc_1", "call_id": call.id, "name": call.name}
        halves = call.arguments[:5], call.arguments[5:]
        deltas = [event("function_call_arguments.delta", output_index=0, delta=half) for half in halves]
        done = event("output_item.done", output_index=0, item={**item, "arguments": call.arguments})
        return Response([event("output_item.added", output_index=0, item=item), *deltas, done, END])

    def error_response(self, text):
        failed = event("failed", response={"status": "failed", "error": {"code": "server_error", "message": "Oh."}})
        return Response([event("output_text.delta", output_index=0, delta=text), failed])

    def signed_response(self, signature):
        item = {"type": "reasoning", "id": "rs_1", "summary": [], "encrypted_content": signature}
        return Response([event("output_item.done", output_index=0, item=item), *self.text_response("He", "llo").pieces])
