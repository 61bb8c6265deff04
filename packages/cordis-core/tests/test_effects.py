import random
from collections import Counter

import anyio
import pytest
from cordis import PLUGIN_ERROR, CordisError, Emit, State, open_context, plugin


async def test_effects_are_undone_newest_first_and_a_failure_skips_none(ctx, errors):
    log = []

    async def slow():
        await anyio.sleep(0.01)
        log.append("slow")

    def generator():
        yield
        log.append("generator")

    async def messy(ctx):
        ctx.effect(generator)
        ctx.defer(lambda: 1 / 0)
        ctx.effect(lambda: slow)
        ctx.defer(lambda: log.append("last"))
        yield
        log.append("teardown")

    await (await ctx.plugin(messy)).dispose()
    assert log == ["last", "slow", "generator", "teardown"]
    assert errors == [("messy", "division by zero")]


async def test_unloading_waits_for_an_undo_that_someone_else_began(ctx):
    log = []

    async def slow():
        await anyio.sleep(0.02)
        log.append("undone")

    fiber = await ctx.plugin(lambda ctx: None)
    effect = fiber.ctx.defer(slow)
    effect.dispose()
    effect.dispose()
    await fiber.dispose()
    assert log == ["undone"]


async def test_an_unloaded_plugin_can_register_nothing(ctx):
    fiber = await ctx.plugin(lambda ctx: None)
    await fiber.dispose()
    with pytest.raises(CordisError) as caught:
        fiber.ctx.effect(lambda: pytest.fail("set up"))
    assert caught.value.code == "INACTIVE_EFFECT"


async def test_a_background_task_is_cancelled_and_awaited_on_unload(ctx):
    log = []

    async def work(name):
        try:
            await anyio.sleep_forever()
        finally:
            log.append(name)

    fiber = await ctx.plugin(lambda ctx: ctx.spawn(work, "stopped"))
    await fiber.dispose()
    assert log == ["stopped"]


async def test_a_background_task_that_raises_fails_its_plugin(ctx, errors):
    async def work():
        await anyio.sleep(0)
        raise ValueError("lost")

    def owner(ctx):
        ctx.provide("db", 1)
        ctx.spawn(work)

    fiber = ctx.plugin(owner)
    await anyio.wait_all_tasks_blocked()
    assert (fiber.state, ctx.get("db"), errors) == (State.FAILED, None, [("owner", "lost")])


async def test_an_unheard_error_is_logged(ctx, caplog):
    ctx.plugin(lambda ctx: 1 / 0, name="sums")
    await ctx.settled()
    assert "Plugin 'sums': ZeroDivisionError" in caplog.text


class PlannedError(Exception):
    pass


class World:
    """Random plugins that count what they do and undo."""

    PING = Emit("ping")
    KEYS = ("a", "b", "c", "d")

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.undone = Counter()
        self.live_services = set()
        self.faults = []
        self.fibers = []

    def token(self):
        token = object()
        self.undone[token] = 0
        return token

    async def dawdle(self):
        for _ in range(self.random.randrange(3)):
            await anyio.sleep(0)

    def maybe_fail(self):
        if self.random.random() < 0.08:
            raise PlannedError

    def add_effect(self, ctx, depth):
        kind = self.random.randrange(5)
        if kind == 0 and depth < 2:
            return self.mount(ctx, depth + 1)
        if kind <= 1:
            return ctx.on(self.PING, lambda heard: heard.append(ctx.fiber))
        token = self.token()

        def undo():
            self.undone[token] += 1
            self.maybe_fail()

        async def undo_later():
            await self.dawdle()
            undo()

        async def task():
            try:
                await self.dawdle()
                self.maybe_fail()
                await anyio.sleep_forever()
            finally:
                self.undone[token] += 1

        effect = ctx.spawn(task) if kind == 2 else ctx.defer(undo if kind == 3 else undo_later)
        return self.random.random() < 0.2 and effect.dispose()

    def mount(self, parent, depth=0):
        inject = self.random.sample(self.KEYS, self.random.choice([0, 0, 1, 1, 2]))
        provides = self.random.choice([None, *self.KEYS])

        @plugin(inject=inject)
        async def apply(ctx):
            mine = self.token()
            self.live_services.add(mine)
            try:
                if provides:
                    ctx.provide(provides, mine)
                for _ in range(self.random.randrange(4)):
                    self.add_effect(ctx, depth)
                    await self.dawdle()
                    self.maybe_fail()
                yield
                await self.dawdle()
                self.faults += [key for key in inject if ctx[key] not in self.live_services]
            finally:
                self.live_services.discard(mine)
                self.undone[mine] += 1

        self.fibers.append(parent.plugin(apply))

    def hear(self, fiber, error):
        if not isinstance(error, PlannedError) and getattr(error, "code", None) != "DUPLICATE_SERVICE":
            self.faults.append(error)


@pytest.mark.parametrize("seed", range(150))
async def test_any_order_of_mounts_unmounts_and_failures_undoes_each_effect_once(seed):
    world = World(seed)
    with anyio.fail_after(20):
        async with open_context() as ctx:
            ctx.on(PLUGIN_ERROR, world.hear)
            for _ in range(50):
                action = world.random.random()
                if action < 0.5 or not world.fibers:
                    world.mount(ctx)
                else:
                    fiber = world.random.choice(world.fibers)
                    fiber.dispose() if action < 0.85 else fiber.restart()
                await world.dawdle()
            if seed % 2:  # The other half shut down in mid-transition.
                await anyio.wait_all_tasks_blocked()
                heard = []
                ctx.emit(world.PING, heard)
                assert all(fiber.state is State.ACTIVE for fiber in heard)
                assert not [f for f in world.fibers if f.state is State.PENDING and not f.missing]
                assert not [f for f in world.fibers if f.state is State.ACTIVE and f.missing]
    assert set(world.undone.values()) == {1}
    assert {fiber.state for fiber in world.fibers} == {State.DISPOSED}
    assert world.faults == []
