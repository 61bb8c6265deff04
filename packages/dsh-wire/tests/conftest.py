import pytest
from dsh_llm import open_llm
from dsh_wire import Endpoint, HttpAdapter
from dsh_wire.chat import ChatDecoder, ChatDialect


class Plain(HttpAdapter):
    dialect = ChatDialect()

    def __init__(self, url, key, idle_timeout):
        super().__init__(idle_timeout)
        self.endpoint = Endpoint("plain", url, key, "PLAIN_KEY")

    def stream(self, options):
        return self.http.stream(self.endpoint, "/chat/completions", self.dialect.encode(options), {}, ChatDecoder())


@pytest.fixture
async def connect(loopback):
    """Gives an `llm` whose route "plain" speaks chat completions to the loopback provider, with no retries."""
    async with open_llm([{"id": "llm", "config": {"retry": {"max_retries": 0}}}]) as llm:

        def connect(url=loopback.url, key=None, idle_timeout=5):
            llm.register_adapter(["plain"], Plain(url, key, idle_timeout))
            return llm

        yield connect
