import pytest
from cordis import ConfigError
from dsh_llm import open_llm

SOURCE = """
from dsh_llm import Finish, LlmAdapter, TextDelta

inject = ["llm"]

class Adapter(LlmAdapter):
    async def stream(self, options):
        yield TextDelta(0, {row!r})
        yield Finish()

def apply(ctx, config):
    ctx.llm.register_adapter({routes!r}, Adapter())
"""


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Install an adapter package whose answer is its row's id."""

    def install(row, *routes):
        module = f"{tmp_path.name}_{row.replace('-', '_')}"
        (tmp_path / f"{module}.py").write_text(SOURCE.format(row=row, routes=routes))
        (info := tmp_path / f"{module}-1.0.dist-info").mkdir()
        (info / "METADATA").write_text(f"Metadata-Version: 2.1\nName: dsh-{row}\nVersion: 1.0\n")
        (info / "entry_points.txt").write_text(f"[test.adapters]\n{row} = {module}\n")
        monkeypatch.syspath_prepend(tmp_path)

    return install


ONLY_THESE = [{"id": "adapters", "disabled": True}, {"insert": [{"id": "found", "discover": "test.adapters"}]}]


@pytest.mark.parametrize("other", ["llm-aaa", "llm-zzz"])
async def test_a_route_stays_with_the_row_of_its_name(install, caplog, other):
    install("llm-mine", "mine")
    install(other, "extra", "mine")

    async with open_llm(ONLY_THESE) as llm:
        assert (await llm.generate("mine/m", "Hi")).text == "llm-mine"
        assert llm.providers == ["mine"]

    (warning,) = caplog.messages
    assert f"from dsh-{other} 1.0, is not loaded" in warning
    assert "The route 'mine' is already served by 'llm-mine'" in warning


async def test_a_shipped_route_stays_with_its_row_even_against_one_of_its_name(install, tmp_path):
    install("llm-groq", "groq")
    (tmp_path / "compat.py").write_text(SOURCE.format(row="shipped", routes=["groq"]))
    shipped = {"insert": [{"id": "llm-openai-compat", "name": str(tmp_path / "compat.py")}]}

    async with open_llm([*ONLY_THESE, shipped]) as llm:
        assert (await llm.generate("groq/m", "Hi")).text == "shipped"


async def test_a_configured_row_that_claims_anothers_route_stops_start_up(install):
    install("llm-aaa", "mine")
    install("llm-mine", "mine")

    with pytest.raises(ConfigError, match=r"'llm-aaa'.*already served by 'llm-mine'. Disable that row"):
        async with open_llm([*ONLY_THESE, {"id": "llm-aaa", "config": {}}]):
            pass


async def test_disabling_its_row_frees_a_route(install):
    install("llm-aaa", "mine")
    install("llm-mine", "mine")

    async with open_llm([*ONLY_THESE, {"id": "llm-mine", "disabled": True}]) as llm:
        assert (await llm.generate("mine/m", "Hi")).text == "llm-aaa"
