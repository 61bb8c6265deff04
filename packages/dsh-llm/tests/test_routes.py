import anyio
import pytest
from dsh_llm import (
    ADAPTERS_UPDATED,
    REQUEST,
    STREAM,
    BlockEnd,
    Finish,
    LlmError,
    ModelInfo,
    ProviderInfo,
    TextBlock,
    TextDelta,
)


@pytest.mark.parametrize(
    ("routes", "code"),
    [
        (["new", "fake"], "DUPLICATE_ADAPTER"),
        (["new", "new"], "DUPLICATE_ADAPTER"),
        (["new", "a/b"], "INVALID_ADAPTER"),
        (["new", ""], "INVALID_ADAPTER"),
        ([], "INVALID_ADAPTER"),
        ("new", "INVALID_ADAPTER"),
    ],
)
async def test_routes_register_all_or_none(serve, llm, routes, code):
    serve([])
    with pytest.raises(LlmError) as caught:
        serve([], routes=routes)
    assert caught.value.code == code
    assert [provider.id for provider in llm.list_providers()] == ["fake"]


async def test_unloading_removes_the_routes_but_lets_a_stream_finish(ctx, llm, fake, options, ask):
    go, updates = anyio.Event(), []
    adapter = fake([TextDelta(0, "a"), go.wait, TextDelta(0, "b"), Finish()])
    ctx.on(ADAPTERS_UPDATED, lambda: updates.append(len(llm.list_providers())))
    fiber = await ctx.inject(["llm"], lambda ctx: ctx.llm.register_adapter(["fake", "also"], adapter))
    stream = llm.stream(options())
    await anext(stream)
    await fiber.dispose()
    assert (updates, adapter.closed) == ([2, 0], False)
    assert (await ask())[-1].reason.failure.code == "NO_ADAPTER"
    go.set()
    assert [chunk async for chunk in stream][-2:] == [BlockEnd(0, TextBlock("ab")), Finish()]
    assert adapter.closed


async def test_a_model_is_split_at_the_first_slash_and_a_provider_alone_is_its_default(serve, llm):
    adapter = serve([Finish()])
    assert await llm.route("fake/org/unlisted") == ("fake", "org/unlisted")
    with pytest.raises(LlmError, match="no default model"):
        await llm.route("fake")
    adapter.describe = lambda provider: ProviderInfo(provider, default_model="best")
    assert await llm.route("fake") == ("fake", "best")
    with pytest.raises(LlmError, match="Did you mean 'fake'"):
        await llm.route("faek/m")


async def test_efforts_are_ordered_opaque_ids_with_a_default_only_where_one_exists(serve, llm):
    adapter = serve([Finish()], efforts=("off", "7", "ultra"), context_window=100)
    assert await llm.resolve_model("fake", "x") == ModelInfo(
        "x", "", 100, efforts=("off", "7", "ultra"), default_effort=None
    )
    await llm.generate("fake/x", "Hi", reasoning_effort="7")
    await llm.generate("fake/x", "Hi")
    assert [request.reasoning_effort for request in adapter.requests] == ["7", None]


@pytest.mark.parametrize("info", [{"efforts": ("a", "a")}, {"default_effort": "high"}, {"context_window": 0}])
async def test_impossible_model_info_is_refused(serve, llm, info):
    serve([Finish()], **info)
    with pytest.raises(LlmError) as caught:
        await llm.resolve_model("fake", "x")
    assert caught.value.code == "INVALID_MODEL_INFO"


async def test_middleware_can_reroute_and_the_request_hook_sees_the_result(ctx, serve, ask, options):
    serve([Finish()], routes=["real"])
    seen = []
    ctx.on(REQUEST, lambda options: seen.append(options.provider))
    ctx.on(STREAM, lambda _, next: next(options(provider="real")))
    assert (await ask(), seen) == ([Finish()], ["real"])
