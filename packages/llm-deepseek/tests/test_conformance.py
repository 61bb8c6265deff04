import dsh_llm_deepseek
from dsh_testkit import chat


class TestThinking(chat.ChatConformance):
    plugin = dsh_llm_deepseek
    model = "deepseek/deepseek-flash"

    def config(self, url):
        return {"base_url": url, "api_key": "test-key"}


class TestNotThinking(TestThinking):
    """Only now does it take a temperature and a forced tool."""

    def config(self, url):
        return {**super().config(url), "thinking": "disabled"}
