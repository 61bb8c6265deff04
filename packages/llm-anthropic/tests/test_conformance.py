import dsh_llm_anthropic
import pytest
from dsh_testkit import Conformance


class TestAdaptiveThinking(Conformance):
    plugin = dsh_llm_anthropic
    model = "anthropic/claude-sonnet-5-6"

    @pytest.fixture(autouse=True)
    def _keep_wire(self, wire):
        self.wire = wire

    def config(self, url):
        return {"base_url": url, "api_key": "test-key"}

    def text_response(self, first, second):
        return self.wire.answer(*self.wire.text(0, first, second))

    def tool_response(self, call):
        parts = call.arguments[:3], call.arguments[3:]
        return self.wire.answer(*self.wire.call(0, call.id, call.name, *parts), reason="tool_use")

    def error_response(self, text):
        error = {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}
        return self.wire.events(self.wire.START, *self.wire.text(0, text), error)

    def signed_response(self, signature):
        return self.wire.answer(*self.wire.thinking(0, "Hmm.", signature), *self.wire.text(1, "Yes."))


class TestBudgetedThinking(TestAdaptiveThinking):
    """Only this one takes a temperature and a forced tool."""

    model = "anthropic/claude-haiku-4-5"


class TestCompatibleEndpoint(TestAdaptiveThinking):
    model = "local/glm"

    def config(self, url):
        return {"providers": {"local": {"base_url": url, "models": {"glm": {}}}}}
