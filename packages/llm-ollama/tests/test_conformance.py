import json

import dsh_llm_ollama
import pytest
from dsh_testkit import Conformance, Response


class TestOllama(Conformance):
    plugin = dsh_llm_ollama
    model = "ollama/qwen3:8b"
    arguments_as_objects = True

    @pytest.fixture(autouse=True)
    def _keep_wire(self, wire):
        self.wire = wire

    def config(self, url):
        return {"base_url": url}

    def side_requests(self, provider):
        provider.always("/api/tags", Response.of_json({"models": [{"name": "qwen3:8b"}]}))
        provider.always("/api/show", self.wire.shown())

    def text_response(self, first, second):
        return self.wire.answer({"content": first}, {"content": second})

    def tool_response(self, call):
        function = {"name": call.name, "arguments": json.loads(call.arguments)}
        return self.wire.answer({"tool_calls": [{"id": call.id, "function": function}]})

    def error_response(self, text):
        return self.wire.lines(self.wire.part(content=text), {"error": "an error was encountered while running"})
