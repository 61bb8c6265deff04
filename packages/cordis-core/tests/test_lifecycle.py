import asyncio
import itertools
from types import SimpleNamespace

import anyio
import pytest
from cordis import PLUGIN_ERROR, ConfigError, CordisError, PluginConfig, Service, State, open_context, plugin


class Config(PluginConfig):
    api_key: str = "none"


def provider(key, value, inject=()):
    return plugin(name=key, inject=inject)(lambda ctx: ctx.provide(key, value))


async def test_a_plugin_is_a_module_a_function_or_a_class(ctx):
    seen = []

    def function(ctx, config: Config):
        seen.append(config.api_key)

    class Class(Service):
        key = "made"
        Config = Config

        def __init__(self, ctx, config):
            super().__init__(ctx)
            seen.append(config.api_key)

    module = SimpleNamespace(name="module", Config=Config, apply=lambda ctx, config: seen.append(config.api_key))
    await ctx.plugin(module, {"api_key": "a"})
    await ctx.plugin(function, {"apiKey": "b"})
    await ctx.plugin(Class)
    assert seen == ["a", "b", "none"]
    assert isinstance(ctx.made, Class)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (42, "no apply"),
        (lambda: None, r"must take \(ctx\)"),
        (SimpleNamespace(apply=lambda ctx: None, inject="llm"), "must be a list"),
        (SimpleNamespace(apply=lambda ctx, config: None, Config=dict), "PluginConfig"),
        (type("Keyless", (Service,), {}), "needs a `key`"),
    ],
)
async def test_anything_else_is_refused_at_mount(ctx, source, reason):
    with pytest.raises(CordisError, match=reason):
        ctx.plugin(source)


@pytest.mark.parametrize("order", list(itertools.permutations("abc")))
async def test_load_order_comes_from_inject_alone(ctx, order):
    loaded = []

    def make(key, inject):
        return plugin(inject=inject)(lambda ctx: (loaded.append(key), ctx.provide(key, key))[1])

    plugins = {"a": make("a", []), "b": make("b", ["a"]), "c": make("c", ["b"])}
    for key in order:
        ctx.plugin(plugins[key])
    await ctx.settled()
    assert loaded == ["a", "b", "c"]


async def test_a_dependent_leaves_before_its_provider_and_returns_with_the_next(ctx):
    log = []

    async def database(ctx, name):
        ctx.provide("db", name)
        yield
        log.append(f"close {name}")

    @plugin(inject=["db"])
    async def user(ctx):
        log.append(f"use {ctx.db}")
        yield
        await anyio.sleep(0.01)
        log.append(f"leave {ctx.db}, get gives {ctx.get('db')}")

    fiber, first = ctx.plugin(user), ctx.plugin(database, "one")
    await ctx.settled()
    await first.dispose()
    assert (fiber.state, fiber.missing) == (State.PENDING, ["db"])
    ctx.plugin(database, "two")
    await ctx.settled()
    assert log == ["use one", "leave one, get gives None", "close one", "use two"]


async def test_a_provider_can_be_replaced_without_waiting_for_the_old_one(ctx):
    seen = []
    old = await ctx.plugin(provider("db", "old"))
    await ctx.inject(["db"], lambda ctx: seen.append(ctx.db))
    new = ctx.plugin(provider("db", "new"))
    old.dispose()
    await new
    await ctx.settled()
    assert seen == ["old", "new"]


async def test_a_service_provided_by_a_failing_apply_wakes_nobody(ctx, errors):
    undone = []

    async def failing(ctx):
        ctx.provide("db", 1)
        ctx.defer(lambda: undone.append(True))
        await anyio.sleep(0.01)
        raise ValueError("no disk")

    user = ctx.inject(["db"], lambda ctx: pytest.fail("woken"))
    fiber = ctx.plugin(failing)
    with pytest.raises(ValueError, match="no disk"):
        await fiber
    assert (fiber.state, user.state, undone, errors) == (State.FAILED, State.PENDING, [True], [("failing", "no disk")])


async def test_a_provider_that_leaves_during_a_load_lets_it_finish_and_undoes_it(ctx):
    log, started, go = [], anyio.Event(), anyio.Event()

    async def slow(ctx):
        started.set()
        await go.wait()
        log.append(f"finished with {ctx.db}")
        return lambda: log.append("undone")

    db = ctx.plugin(provider("db", 1))
    fiber = ctx.inject(["db"], slow)
    await started.wait()
    db.dispose()
    await anyio.wait_all_tasks_blocked()
    go.set()
    await db
    assert (log, fiber.state) == (["finished with 1", "undone"], State.PENDING)


async def test_bad_config_lists_every_issue_and_leaves_the_plugin_running(ctx):
    class Strict(PluginConfig):
        port: int
        api_key: str = ""

    seen = []

    def apply(ctx, config: Strict):
        seen.append(config.port)

    fiber = await ctx.plugin(apply, {"port": 1})
    with pytest.raises(ConfigError) as caught:
        fiber.update({"apikey": "sk-secret"})
    assert str(caught.value) == "Config key 'port' is required. Unknown config key 'apikey'. Did you mean 'api_key'?"
    await fiber.update({"port": "2"})
    assert seen == [1, 2]


async def test_restart_tries_a_failed_plugin_again(ctx, errors):
    attempts = itertools.count()
    fiber = ctx.plugin(lambda ctx: 1 / next(attempts) and None)
    await ctx.settled()
    assert fiber.state is State.FAILED
    assert (await fiber.restart()).state is State.ACTIVE


async def test_a_plugin_can_dispose_of_itself_or_its_parent_while_loading(ctx):
    async def child(ctx):
        await ctx.fiber.dispose()
        await ctx.fiber.parent.dispose()

    parent = ctx.plugin(lambda ctx: ctx.plugin(child))
    with anyio.fail_after(5):
        await ctx.settled()
    assert parent.state is State.DISPOSED


async def test_a_task_group_in_a_generator_plugin_fails_only_that_plugin(ctx, errors):
    crash, undone = anyio.Event(), []

    async def worker():
        await crash.wait()
        raise ValueError("worker died")

    async def server(ctx):
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(worker)
            ctx.defer(lambda: undone.append(True))
            yield

    fiber, sibling = await ctx.plugin(server), await ctx.plugin(provider("db", 1))
    reported = anyio.Event()
    ctx.on(PLUGIN_ERROR, lambda fiber, error: reported.set())
    crash.set()
    await reported.wait()
    await ctx.settled()
    assert (fiber.state, sibling.state, undone) == (State.FAILED, State.ACTIVE, [True])


async def test_an_error_in_the_body_is_not_wrapped_in_a_group():
    with pytest.raises(KeyError):
        async with open_context():
            raise KeyError("mine")


@pytest.mark.parametrize("native", [False, True])
async def test_cancellation_still_unloads_in_order_and_a_hung_apply_does_not_hold_it(native):
    log, ready = [], anyio.Event()

    async def tidy(ctx, name):
        yield
        await anyio.sleep(0.01)
        log.append(name)

    async def program():
        async with open_context() as ctx:
            await ctx.plugin(tidy, "first")
            await ctx.plugin(tidy, "second")
            ctx.plugin(lambda ctx: anyio.sleep_forever())
            ready.set()
            await ctx.settled()

    if native:
        task = asyncio.create_task(program())
        await ready.wait()
        task.cancel()
        await asyncio.wait([task], timeout=5)
        assert task.cancelled()
    else:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(program)
            await ready.wait()
            tasks.cancel_scope.cancel()
    assert log == ["second", "first"]
