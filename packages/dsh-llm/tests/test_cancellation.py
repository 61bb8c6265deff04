import asyncio

import anyio
import pytest
from dsh_llm import STREAM, Finish, LlmError, TextDelta, open_llm

SILENT = [TextDelta(0, "a"), anyio.sleep_forever]


@pytest.mark.parametrize("event", [asyncio.Event, anyio.Event])
async def test_a_signal_ends_a_silent_stream_as_aborted(serve, ask, event):
    adapter, signal = serve(SILENT), event()
    asyncio.get_running_loop().call_later(0.01, signal.set)
    chunks = await ask(signal=signal)
    assert (chunks[-1].reason.kind, adapter.open) == ("aborted", 0)
    assert asyncio.current_task().cancelling() == 0


async def test_a_signal_that_is_already_set_sends_nothing(serve, ask):
    adapter, signal = serve(SILENT), asyncio.Event()
    signal.set()
    assert [chunk.reason.kind for chunk in await ask(signal=signal)] == ["aborted"]
    assert adapter.requests == []


async def test_a_signal_closes_the_stream_while_the_consumer_is_busy_elsewhere(serve, llm, options):
    adapter, signal = serve([TextDelta(0, "a"), TextDelta(0, "buffered"), Finish()]), asyncio.Event()
    stream = llm.stream(options(signal=signal))
    await anext(stream), await anext(stream)
    signal.set()
    await anyio.wait_all_tasks_blocked()
    assert adapter.open == 0
    assert [chunk.reason.kind async for chunk in stream] == ["aborted"]


async def test_native_cancellation_is_not_swallowed_even_together_with_a_signal(serve, ask):
    adapter, signal = serve(SILENT), asyncio.Event()
    task = asyncio.create_task(ask(signal=signal))
    await anyio.wait_all_tasks_blocked()
    signal.set()
    await asyncio.sleep(0)
    task.cancel()
    await asyncio.wait([task])
    assert (task.cancelled(), adapter.open) == (True, 0)


async def test_an_anyio_timeout_closes_the_stream(serve, ask):
    adapter = serve(SILENT)
    with anyio.move_on_after(0.01) as scope:
        await ask()
    assert (scope.cancelled_caught, adapter.open) == (True, 0)


async def test_leaving_the_block_closes_the_stream_even_under_careless_middleware(ctx, serve, llm, options):
    adapter, kept = serve(SILENT), []

    async def careless(options, next):
        kept.append(next())
        async for chunk in kept[0]:
            yield chunk

    ctx.on(STREAM, careless)
    async with llm.stream(options()) as stream:
        await anext(stream)
    assert adapter.open == 0


async def test_a_dropped_stream_is_closed(serve, llm, options):
    adapter = serve(SILENT)
    async for _ in llm.stream(options(signal=asyncio.Event())):
        break
    await anyio.sleep(0.05)
    assert adapter.open == 0


async def test_shutdown_aborts_a_stream_that_is_still_held(fake, options):
    adapter = fake(SILENT)
    async with open_llm() as llm:
        llm.register_adapter(["fake"], adapter)
        stream = llm.stream(options())
        await anext(stream)
    assert (adapter.open, adapter.closed) == (0, True)
    assert [chunk async for chunk in stream][-1].reason.kind == "aborted"


async def test_a_signal_ends_a_slow_resolve_and_a_wait_between_retries(serve, llm):
    slow = serve([Finish()], routes=["slow"])
    slow.resolve_model = lambda provider, model: anyio.sleep_forever()
    serve([LlmError("later", "RATE_LIMIT", retry_after_ms=60_000)])
    for call in (llm.resolve_model, lambda *_, signal: llm.generate("fake/m", "Hi", signal=signal)):
        signal = asyncio.Event()
        asyncio.get_running_loop().call_later(0.01, signal.set)
        with anyio.fail_after(5), pytest.raises(LlmError) as caught:
            await call("slow", "m", signal=signal)
        assert caught.value.code == "ABORTED"
