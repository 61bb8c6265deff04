import anyio
import pytest
from cordis import Emit, Parallel, Serial, Waterfall

NOTICE, JOB, QUESTION, CALL = Emit("notice"), Parallel("job"), Serial("question"), Waterfall("call")


async def test_emit_keeps_order_and_contains_a_failing_listener(ctx, errors):
    log = []
    ctx.on(NOTICE, lambda value: log.append(("second", value)))
    ctx.on(NOTICE, lambda value: 1 / 0)
    ctx.on(NOTICE, lambda value: log.append(("third", value)))
    ctx.on(NOTICE, lambda value: log.append(("first", value)), prepend=True)
    ctx.emit(NOTICE, 7)
    assert log == [("first", 7), ("second", 7), ("third", 7)]
    assert errors == [("root", "division by zero")]


async def test_a_dispatch_uses_the_listeners_that_it_began_with(ctx):
    log = []
    ctx.on(NOTICE, lambda: (removed.dispose(), ctx.on(NOTICE, lambda: log.append("added"))))
    removed = ctx.on(NOTICE, lambda: log.append("removed"))
    ctx.emit(NOTICE)
    assert log == ["removed"]


async def test_parallel_runs_all_to_the_end_then_raises_their_failures(ctx):
    arrived, log = anyio.Event(), []

    async def waits():
        await arrived.wait()
        log.append("finished")

    async def fails():
        arrived.set()
        raise KeyError("one")

    for listener in (waits, fails, lambda: 1 / 0):
        ctx.on(JOB, listener)
    with pytest.raises(ExceptionGroup) as caught:
        await ctx.parallel(JOB)
    assert ({type(error) for error in caught.value.exceptions}, log) == ({KeyError, ZeroDivisionError}, ["finished"])


async def test_serial_stops_at_the_first_answer_even_a_zero(ctx):
    async def zero():
        return 0

    assert await ctx.serial(QUESTION) is None
    for listener in (lambda: None, lambda: False, zero, lambda: pytest.fail("asked")):
        ctx.on(QUESTION, listener)
    assert await ctx.serial(QUESTION) == 0


async def test_a_waterfall_passes_on_replaces_or_short_circuits(ctx):
    ctx.on(CALL, lambda word, next: f"({next()})")
    ctx.on(CALL, lambda word, next: "never" if word == "stop" else next(word.upper()))
    assert ctx.waterfall(CALL, lambda word: word + "!", "go") == "(GO!)"
    assert ctx.waterfall(CALL, lambda word: word + "!", "stop") == "(never)"


async def test_a_scope_hears_itself_and_those_below(ctx):
    left, right = await ctx.scoped("left"), await ctx.scoped("right")
    below, heard = await left.scoped("below"), []
    for name, listener in {"left": left, "root": ctx, "right": right, "below": below}.items():
        listener.on(NOTICE, lambda name=name: heard.append(name))
    below.emit(NOTICE)
    assert heard == ["left", "root", "below"]
    await left.fiber.dispose()
    ctx.emit(NOTICE)
    assert heard[3:] == ["root"]


async def test_the_wrong_mode_and_a_listener_that_would_never_run_are_refused(ctx):
    async def listener():
        pass

    with pytest.raises(TypeError, match="awaits nothing"):
        ctx.on(NOTICE, listener)
    with pytest.raises(TypeError, match=r"Expected a cordis\.Emit"):
        ctx.emit(JOB)
    with pytest.raises(TypeError, match=r"Expected a cordis\.Event"):
        ctx.on("notice", print)
