import pytest
from cordis import CordisError, Service, plugin


class Menu(Service):
    key = "menu"

    def __init__(self, ctx):
        super().__init__(ctx)
        self.items = []
        self.count = 0

    def add(self, item):
        self.items.append(item)
        self.count += 1
        return self.caller.defer(lambda: self.items.remove(item))


async def test_a_registration_belongs_to_the_plugin_that_made_it(ctx):
    await ctx.plugin(Menu)
    soup = await ctx.inject([Menu], lambda ctx: ctx.menu.add("soup"))
    bread = await ctx.inject(["menu"], lambda ctx: None)
    bread.ctx[Menu].add("bread")  # From outside its apply, and from another task.
    assert (ctx.menu.items, ctx.menu.count) == (["soup", "bread"], 2)
    await bread.dispose()
    assert ctx.get(Menu).items == ["soup"]
    assert soup.ctx.menu == ctx.menu


async def test_a_service_must_be_declared_but_get_needs_no_declaration(ctx):
    await ctx.plugin(Menu)
    stranger = await ctx.plugin(lambda ctx: None, name="stranger")
    assert stranger.ctx.get(Menu) == ctx.menu
    with pytest.raises(AttributeError, match="Add 'menu' to its `inject`"):
        _ = stranger.ctx.menu
    with pytest.raises(AttributeError, match="Did you mean 'menu'"):
        _ = stranger.ctx.menus


async def test_a_child_sees_what_its_parent_injects(ctx):
    await ctx.plugin(Menu)
    ctx.inject([Menu], lambda ctx: ctx.plugin(lambda inner: inner.menu.add("tea")))
    await ctx.settled()
    assert ctx.menu.items == ["tea"]


async def test_a_second_provider_fails_and_names_the_first(ctx, errors):
    await ctx.plugin(Menu, name="lunch")
    with pytest.raises(CordisError, match="already provided by 'lunch'"):
        await ctx.plugin(Menu)
    assert ctx.menu.items == []


@pytest.mark.parametrize("key", ["plugin", "scope", "_hidden", "two-words"])
async def test_a_key_that_ctx_could_not_reach_is_refused(ctx, key):
    with pytest.raises(CordisError, match="cannot be a service key"):
        ctx.provide(key, 1)


async def test_an_isolated_service_has_no_fallback_and_labels_are_shared(ctx):
    user = plugin(inject=[Menu])(lambda ctx, item: ctx.menu.add(item))
    ctx.plugin(Menu)
    ctx.isolate(Menu, "bar").plugin(Menu)
    ctx.plugin(user, "outer")
    ctx.isolate(Menu, "bar").plugin(user, "inner")
    alone = ctx.isolate(Menu).plugin(user, "nowhere")
    await ctx.settled()
    assert (ctx.menu.items, ctx.isolate("menu", "bar").menu.items, alone.missing) == (["outer"], ["inner"], ["menu"])
