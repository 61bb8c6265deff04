import itertools

import pytest
from cordis import ConfigError, PluginConfig
from cordis.loader import Env, boot

SHOP = """
from cordis import PluginConfig, Service, plugin
from cordis.loader import Bundle

class Store(Service):
    key = "store"

    class Config(PluginConfig):
        title: str
        opening_hour: int = 9
        extras: dict[str, object] = {}

    def __init__(self, ctx, config):
        super().__init__(ctx)
        self.config, self.goods = config, []

class Stock(PluginConfig):
    item: str = "pears"

@plugin(inject=["store"])
def stock(ctx, config: Stock):
    ctx.store.goods.append(config.item)

shop = Bundle([{"insert": [
    {"id": "store", "name": "store", "config": {"title": "bundle", "opening_hour": 7}},
    {"id": "goods", "discover": "shop.goods"},
]}], packages={"till": "shop-till"})
night = Bundle([{"id": "store", "config": {"title": "night"}}, {"insert": [{"id": "owl", "name": "stock"}]}], ["shop"])
"""


@pytest.fixture(autouse=True)
def shop(install):
    entry_points = """
        [cordis.plugins]
        store = shop:Store
        stock = shop:stock
        [cordis.bundles]
        shop = shop:shop
        night = shop:night
    """
    install("shop", SHOP, entry_points)


@pytest.fixture
def config_from(write):
    async def load(text):
        path = write("p.yml", "")
        path.write_bytes(text) if isinstance(text, bytes) else write("p.yml", text)
        async with boot("shop", patches=[path]) as ctx:
            return ctx.store.config

    return load


async def test_layers_apply_in_order_and_config_is_replaced_whole(write, tmp_path):
    async def config(*patches):
        async with boot("night", home=tmp_path, patches=patches) as ctx:
            return ctx.store.config.title, ctx.store.config.opening_hour

    assert await config() == ("night", 9)
    write("profiles/night/cordis.patch.yml", "- {id: store, config: {title: profile, openingHour: 1}}")
    assert await config() == ("profile", 1)
    write("cordis.patch.yml", "- {id: store, config: {title: home}}")
    assert await config() == ("home", 9)
    first = write("first.yml", "- {id: store, config: {title: file}}")
    assert await config(first) == ("file", 9)
    assert await config(first, {"id": "store", "config": {"title": "dict"}}) == ("dict", 9)


async def test_a_users_profile_lists_bundles(write, tmp_path):
    write("profiles/mine/profile.yml", "bundles: [night, shop]")
    write("profiles/mine/cordis.patch.yml", "- {id: owl, config: {item: mice}}")
    async with boot("mine", home=tmp_path) as ctx:
        assert ctx.store.goods == ["mice"]


@pytest.mark.parametrize(
    ("profile", "text", "message"),
    [
        ("nihgt", "", "no profile 'nihgt'. Did you mean 'night'"),
        ("till", "", "no profile 'till'. Install the package shop-till"),
        ("../up", "", "not a profile name"),
        (
            "mine",
            "\nbundles: [shopp]",
            "profile.yml:1: No installed package has the bundle 'shopp'. Did you mean 'shop'",
        ),
        ("mine", "bundle: [shop]", "profile.yml:1: Unknown field 'bundle'. Did you mean 'bundles'"),
        ("mine", "", "lists its bundles"),
    ],
)
async def test_a_bad_profile_is_named(write, tmp_path, profile, text, message):
    write("profiles/mine/profile.yml", text)
    with pytest.raises(ConfigError, match=message):
        async with boot(profile, home=tmp_path):
            pass


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("cordis.patch.yaml", "This file is not read. Move what it says to cordis.patch.yml"),
        ("profiles/night/cordis.patch.yml.txt", "This file is not read"),
        ("profiles/night/profile.yaml", "Move what it says to profile.yml"),
        ("profiles/nigth/cordis.patch.yml", "There is no profile 'nigth'. Did you mean 'night'"),
    ],
)
async def test_a_file_with_nearly_the_right_name_is_not_passed_over(write, tmp_path, name, message):
    write("profiles/of-a-removed-package/cordis.patch.yml", "[]")
    write(name, "- {id: owl, disabled: true}")
    with pytest.raises(ConfigError, match=f"{name}: .*{message}"):
        async with boot("night", home=tmp_path):
            pass


async def test_the_order_of_rows_changes_nothing():
    rows = [{"name": "stock"}, {"name": "store", "config": {"title": "t"}}, {"id": "more", "name": "shop:stock"}]
    for order in itertools.permutations(rows):
        async with boot(patches=[{"insert": list(order)}]) as ctx:
            assert ctx.store.goods == ["pears", "pears"]


async def test_an_id_of_another_installed_profile_is_fine(config_from):
    assert (await config_from("- {id: owl, disabled: true}")).title == "bundle"


async def test_a_local_file_is_found_beside_the_patch_or_by_url(write):
    source = write("my dir/mine.py", "inject = ['store']\ndef apply(ctx, item): ctx.store.goods.append(item)")
    rows = f"- insert:\n  - {{id: a, name: ./mine.py, config: a}}\n  - {{id: b, name: '{source.as_uri()}', config: b}}"
    async with boot("shop", patches=[write("my dir/p.yml", rows)]) as ctx:
        assert sorted(ctx.store.goods) == ["a", "b"]


async def test_a_group_isolates_takes_inserts_and_is_disabled_whole(write):
    patch = write(
        "p.yml",
        """
        - insert:
            - id: annex
              group: true
              isolate: {store: true}
              config:
                - {id: annex-store, name: store, config: {title: annex}}
        - id: annex
          insert: [{id: figs, name: stock, config: {item: figs}}]
        """,
    )
    async with boot("shop", patches=[patch]) as ctx:
        inner = ctx.loader.entries["figs"].fiber.ctx.store
        assert (inner.config.title, inner.goods, ctx.store.goods) == ("annex", ["figs"], [])
    async with boot("shop", patches=[patch, {"id": "annex", "disabled": True}]) as ctx:
        assert list(ctx.loader.entries) == ["store"]


async def test_a_groups_config_replaces_its_rows():
    group = {"id": "annex", "group": True, "config": [{"id": "old", "name": "stock"}]}
    again = {"id": "annex", "config": [{"id": "new", "name": "stock"}]}
    async with boot("shop", patches=[{"insert": [group]}, again]) as ctx:
        assert list(ctx.loader.entries) == ["store", "new"]


@pytest.mark.parametrize("key", ["base_url", "baseUrl", "baseURL"])
def test_a_key_may_be_camel_case(key):
    class Config(PluginConfig):
        base_url: str

    assert Config.model_validate({key: "u"}).base_url == "u"


class TestDiscovery:
    @pytest.fixture(autouse=True)
    def pears(self, shop, install):
        install("pears", "from shop import stock", "[shop.goods]\npears = pears:stock")

    async def test_installing_is_all_that_it_takes(self):
        async with boot("shop") as ctx:
            assert ctx.store.goods == ["pears"]

    @pytest.mark.parametrize(
        ("patch", "goods"),
        [
            ({"id": "pears", "config": {"item": "red"}}, ["red"]),
            ({"id": "pears", "disabled": True}, []),
            ({"id": "goods", "disabled": True}, []),
            ({"insert": [{"id": "pears", "name": "stock", "config": {"item": "mine"}}]}, ["mine"]),
        ],
    )
    async def test_a_discovered_row_can_be_patched_or_replaced(self, patch, goods):
        async with boot("shop", patches=[patch]) as ctx:
            assert ctx.store.goods == goods

    @pytest.mark.parametrize(
        ("source", "cause"),
        [
            ("import missing_sdk", "No module named 'missing_sdk'"),
            ("raise SystemExit(3)", "SystemExit: 3"),
            ("def apply(ctx): raise SystemExit(3)", "It called sys.exit"),
            ("def apply(ctx): raise OSError('mould')", "OSError: mould"),
            ("inject = ['fridge']\ndef apply(ctx): pass", "the service 'fridge'"),
        ],
    )
    async def test_a_broken_one_costs_only_itself_unless_it_was_configured(self, install, caplog, source, cause):
        install("rotten", source, "[shop.goods]\nrotten = rotten")
        async with boot("shop") as ctx:
            assert ctx.store.goods == ["pears"]
        (warning,) = caplog.messages
        assert warning.startswith("'rotten', from rotten 1.0, is not loaded")
        assert cause in warning
        with pytest.raises(ConfigError, match=cause):
            async with boot("shop", patches=[{"id": "rotten", "config": {}}]):
                pass

    async def test_two_packages_with_one_name_are_both_named(self, install, caplog):
        install("rival", "from shop import stock", "[shop.goods]\npears = rival:stock")
        async with boot("shop") as ctx:
            assert ctx.store.goods == []
        assert "offered by both pears 1.0 and rival 1.0" in caplog.text


@pytest.mark.parametrize(
    ("written", "value"),
    [
        ("!env SHOP_SET", "from env"),
        ("!env [SHOP_SET, other]", "from env"),
        ("!env [SHOP_UNSET, 5]", 5),
        ("!env [SHOP_BLANK, null]", None),
        ("!!js process.env.SHOP_SET", "from env"),
        ("!!js process.env.SHOP_UNSET ?? 'a b'", "a b"),
        ("!!js process.env.SHOP_UNSET || 3080", 3080),
        ("'${SHOP_SET}'", "${SHOP_SET}"),
        ("$5", "$5"),
        ("{qwen3:8b: 1}", {"qwen3:8b": 1}),
        ("off", "off"),
        ("no", "no"),
        ("2024-10-21", "2024-10-21"),
        ("12:30", "12:30"),
        ("True", True),
        ("{<<: {a: 1, b: 2}, b: 3}", {"a": 1, "b": 3}),
    ],
)
async def test_values_read_as_people_mean_them(config_from, monkeypatch, written, value):
    monkeypatch.setenv("SHOP_SET", "from env")
    monkeypatch.setenv("SHOP_BLANK", "")
    config = await config_from(f"- id: store\n  config:\n    title: t\n    extras:\n      x: {written}\n")
    assert config.extras == {"x": value}


async def test_disabled_can_come_from_the_environment_and_hides_an_unset_variable(monkeypatch):
    patch = {"id": "owl", "disabled": Env("NO_OWL"), "config": {"item": Env("SHOP_UNSET")}}
    monkeypatch.setenv("NO_OWL", "1")
    async with boot("night", patches=[patch]) as ctx:
        assert ctx.store.goods == []
    monkeypatch.setenv("NO_OWL", "false")
    with pytest.raises(ConfigError, match="SHOP_UNSET is not set"):
        async with boot("night", patches=[patch]):
            pass


TITLED = "- id: store\n  config:\n    title: café\n"


@pytest.mark.parametrize(
    ("data", "title"),
    [
        (b"", "bundle"),
        (b"# nothing yet\n", "bundle"),
        (b"---\n[]", "bundle"),
        (TITLED.replace("\n", "\r\n").encode(), "café"),
        (TITLED.encode("utf-8-sig"), "café"),
        (TITLED.encode("utf-16"), "café"),
    ],
)
async def test_a_file_reads_the_same_however_it_was_saved(config_from, data, title):
    assert (await config_from(data)).title == title


BOMB = "- &a0 [x, x, x, x, x, x, x, x, x]\n" + "".join(f"- &a{n + 1} [{f'*a{n}, ' * 9}]\n" for n in range(12))

MISTAKES = [
    ("- id: stoer\n  disabled: true", "p.yml:1: No row has the id 'stoer'. Did you mean 'store'?"),
    ("- id: mine\n  name: stock", "p.yml:1: No row has the id 'mine'. To add a row, put it under `- insert:`."),
    ("- id: till\n  disabled: true", "p.yml:1: No row has the id 'till'. Install the package shop-till."),
    ("- insert:\n  - name: till", "p.yml:2: 'till': No installed plugin or module is named 'till'. Install the package shop-till."),
    ("- id: store\n  inject: [till]", "It needs the service 'till', which nothing provides. Install the package shop-till."),
    ("- insert:\n  - name: stock\n- id: store\n  disabled: true", "The row 'store' would, but "),
    ("- insert:\n  - name: stock\n    isolate: {store: true}", "p.yml:2: 'stock': It needs the service 'store', which nothing provides. It runs in another realm"),
    ("- id: store\n  disable: true", "p.yml:2: Unknown field 'disable' in a patch. Did you mean 'disabled'?"),
    ("- id: store\n  disabled: yes", "p.yml:2: `disabled` must be true or false."),
    ("- id: store\n  name: stock", "p.yml:2: Row 'store' runs 'store', and a patch cannot change that."),
    ("- disabled: true", "p.yml:1: A patch needs the `id`"),
    ("id: store", "p.yml:1: A patch file is a list"),
    ("- store", "A patch must be a mapping"),
    ("- id: store\n  insert: []", "p.yml:1: Rows can be inserted only into a group"),
    ("- insert: []\n  config: {}", "p.yml:2: Unknown field 'config' in a patch that inserts"),
    ("- insert:\n  - id: x", "p.yml:2: A row needs a `name`"),
    ("- insert:\n  - id: store\n    name: stock", "p.yml:2: The id 'store' is taken by a row from bundle shop."),
    ("- insert:\n  - name: stokc", "p.yml:2: 'stokc': No installed plugin or module is named 'stokc'. Did you mean 'stock'?"),
    ("- insert:\n  - name: ./gone.py", "gone.py: No such file or directory."),
    ("- insert:\n  - name: stock\n    inject: [stor]", "p.yml:2: 'stock': It needs the service 'stor', which nothing provides. Did you mean 'store'?"),
    ("- id: store\n  config:\n    title: t\n    openingHuor: 3", "p.yml:4: 'store': Unknown config key 'openingHuor'. Did you mean 'opening_hour'?"),
    ("- id: store\n  config:\n    title: t\n    opening_hour: sk-secret", "p.yml:4: 'store': Config key 'opening_hour': Input should be a valid integer"),
    ("- id: store\n  config: {title: t, openingHour: 1, opening_hour: 2}", "Config key 'openingHour' is also given as 'opening_hour'."),
    ("- id: store\n  config:\n    opening_hour: 3", "p.yml:2: 'store': Config key 'title' is required. A patch replaces config whole"),
    ("- id: store\n  config: sk-secret", "p.yml:2: 'store': Config: Input should be a mapping"),
    ("- id: store\n  config:\n    title: a\n    title: b", "p.yml:4: The key 'title' is given twice; first on line 3."),
    ("- id: store\n  config:\n    title: !env SHOP_UNSET", "p.yml:3: The environment variable SHOP_UNSET is not set."),
    ("- id: store\n  config:\n    title: !env sk-secret", "p.yml:3: Write !env NAME"),
    ("- id: !env SHOP_ID", "p.yml:1: `id` must be text."),
    ("- id: store\n  config:\n    title: !js process.env.TITLE", "p.yml:3: Config is never run as code. Write !env TITLE"),
    ("- id: store\n  config:\n    title: !!js os.hostname()", "p.yml:3: Config is never run as code. Write !env NAME"),
    ("- id: store\n  config: !!python/name:builtins.print ''", "p.yml:2: Unknown tag !!python/name"),
    ("- id: store\n  config: {title: 'sk-secret}", "p.yml:2: Not valid YAML"),
    ("- id: store\n\tconfig: {}", "p.yml:2: Not valid YAML: it has a tab. Use spaces."),
    ("- id:\xa0store\n  config: {}", "Line 1 has a no-break space"),
    ("[]\n---\n[]", "p.yml:2: Not valid YAML: a second document starts here."),
    ("- id: store\n  config: {title:sk-secret}", "p.yml:2: Write `title: VALUE`, with a colon and a space."),
    ("- id: store\n  config: {title: t, sk-secret}", "p.yml:2: 'store': Unknown config key '<hidden>'."),
    ("- id: store\n  config:\n    title: !env gsk_4fQ9xT2mLp7Rw1Zc8Vb3", "The environment variable <hidden> is not set."),
    ("- id: store\n  config:\n    title: ${TITLE}", "p.yml:3: To read a variable, write !env TITLE."),
    ("- id: store\n  config:\n    title: $SHOP_TITLE", "p.yml:3: To read a variable, write !env SHOP_TITLE."),
    ("- id: store\n  config:\n    title: process.env.T ?? 'a'", "p.yml:3: To read a variable, write !env T."),
    ("- id: store\n  config: {title: t, opening_hour: true}", "'opening_hour': Input should be a number, not true or false."),
    ("- id: store\n  config:\n  opening_hour: 3", "A plugin's own settings are indented under `config:`."),
    ("- insert:\n  - name: stock\n    isolate: {stroe: true}", "p.yml:3: 'stock' isolates 'stroe', which nothing provides. Did you mean 'store'?"),
    ("- insert:\n  - discover: cordis.plugin", "p.yml:2: No package has entry points in 'cordis.plugin'. Did you mean 'cordis.plugins'?"),
    ("- insert:\n  - name: '@deepseek-ai/dsh-stock'", "Did you mean 'stock'?"),
    (TITLED.encode("cp1252"), "Save it as UTF-8."),
    ("- &self [*self]", "an alias contains itself"),
    (BOMB, "With its aliases expanded, the file has over 200,000 values."),
    (b"#" * 2_000_000, "over the limit of 1 MiB"),
]  # fmt: skip


@pytest.mark.parametrize(("text", "message"), MISTAKES, ids=[message[:50] for _, message in MISTAKES])
async def test_a_mistake_says_what_and_where_and_shows_no_value(config_from, text, message):
    with pytest.raises(ConfigError) as caught:
        await config_from(text)
    assert message in str(caught.value)
    assert "sk-secret" not in str(caught.value)


async def test_only_the_cause_of_a_chain_of_waits_is_reported():
    rows = [{"name": "stock"}, {"name": "store", "config": {"title": "t"}, "inject": ["power"]}]
    with pytest.raises(ConfigError) as caught:
        async with boot(patches=[{"insert": rows}]):
            pass
    (line,) = str(caught.value).splitlines()
    assert line.startswith("patches[0]: 'store': It needs the service 'power', which nothing provides.")


@pytest.mark.parametrize(
    ("source", "message"),
    [
        (
            "from cordis import Service\nclass apply(Service):\n    key, inject = {mine!r}, [{other!r}]",
            r"p.yml:\d: '(egg|hen)': These rows inject each other in a cycle: '\1' needs '(egg|hen)' needs '\1'",
        ),
        (
            "inject = [{other!r}]\ndef apply(ctx): ctx.provide({mine!r}, 1)",
            r"p.yml:2: 'egg': It needs the service 'hen', .* If 'hen' would, they wait for each other in a cycle",
        ),
    ],
)
async def test_a_cycle_is_named(write, config_from, source, message):
    write("egg.py", source.format(mine="egg", other="hen"))
    write("hen.py", source.format(mine="hen", other="egg"))
    with pytest.raises(ConfigError, match=message):
        await config_from("- insert:\n  - {id: egg, name: ./egg.py}\n  - {id: hen, name: ./hen.py}")


async def test_a_missing_patch_file_is_an_error(tmp_path):
    with pytest.raises(ConfigError, match=r"gone\.yml: Cannot read this file"):
        async with boot("shop", patches=[tmp_path / "gone.yml"]):
            pass


async def test_a_failed_start_names_the_line_and_unloads_the_rest(write, tmp_path):
    write("good.py", "def apply(ctx, log):\n    yield\n    log.add('undone')")
    write("bad.py", "def apply(ctx):\n    raise OSError('no disk')")
    log = set()
    rows = [{"name": str(tmp_path / "good.py"), "config": log}, {"id": "bad", "name": str(tmp_path / "bad.py")}]
    with pytest.raises(ConfigError, match=r"patches\[0\]: 'bad': OSError: no disk \(.*bad.py:2\)"):
        async with boot(patches=[{"insert": rows}]):
            pass
    assert log == {"undone"}
