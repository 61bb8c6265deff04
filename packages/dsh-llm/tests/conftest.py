import pytest
from cordis.loader import boot
from dsh_llm import GenerateOptions, LlmAdapter, Message, ModelInfo


class Fake(LlmAdapter):
    """Plays lists of chunks; an exception in a list is raised, and a callable is awaited."""

    def __init__(self, *scripts, **info):
        self.scripts, self.info = list(scripts), info
        self.requests, self.open, self.closed = [], 0, False

    async def resolve_model(self, provider, model):
        return ModelInfo(model, **self.info)

    async def stream(self, options):
        self.requests.append(options)
        self.open += 1
        try:
            for item in self.scripts.pop(0) if len(self.scripts) > 1 else self.scripts[0]:
                if isinstance(item, Exception):
                    raise item
                if callable(item):
                    await item()
                else:
                    yield item
        finally:
            self.open -= 1

    async def aclose(self):
        self.closed = True


@pytest.fixture
async def ctx():
    patches = [{"id": "llm", "config": {"retry": {"initial_delay": 0.001}}}, {"id": "adapters", "disabled": True}]
    async with boot("llm", patches=patches) as root:
        yield root


@pytest.fixture
def llm(ctx):
    return ctx.llm


@pytest.fixture
def fake():
    return Fake


@pytest.fixture
def serve(llm):
    def serve(*scripts, routes=("fake",), **info):
        adapter = Fake(*scripts, **info)
        llm.register_adapter(routes, adapter)
        return adapter

    return serve


@pytest.fixture
def options():
    return lambda **fields: GenerateOptions(
        **{"provider": "fake", "model": "m", "messages": [Message.user("Hi")], **fields}
    )


@pytest.fixture
def ask(llm, options):
    async def ask(**fields):
        return [chunk async for chunk in llm.stream(options(**fields))]

    return ask
