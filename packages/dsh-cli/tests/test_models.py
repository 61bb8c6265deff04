import json

import pytest

MANY = """
from dsh_llm import LlmAdapter, LlmError, ModelInfo, ProviderInfo

inject = ["llm"]

class Many(LlmAdapter):
    stream = None

    def describe(self, provider):
        return ProviderInfo(provider, key_env="LOCKED_KEY" if provider == "locked" else None)

    async def list_models(self, provider):
        if provider == "big":
            return [ModelInfo(f"m{number}", context_window=8192) for number in range(10, 40)]
        raise LlmError(f"{provider} failed.", {"locked": "MISSING_CREDENTIAL", "off": "TRANSPORT"}.get(provider, "SERVER"))

def apply(ctx):
    ctx.llm.register_adapter(["big", "locked", "off", "sick"], Many())
"""


@pytest.fixture
def models(dsh, tmp_path):
    (tmp_path / "many.py").write_text(MANY)
    (tmp_path / "p.yml").write_text("- insert: [{name: ./many.py}]")
    return lambda *arguments: dsh("models", "--profile", "llm", "--patch", "p.yml", *arguments)[1]


def test_what_works_comes_first_and_the_rest_is_brief(models):
    ready, keyless, absent = models().split("\n\n")

    assert ready.splitlines()[12:] == [
        "  big/m21  8,192 tokens",
        "  and 18 more: dsh models big",
        "echo (needs no key)",
        "  echo/echo-default",
        "sick (needs no key)",
        "  sick failed.",
    ]
    assert keyless.endswith("\n  locked  LOCKED_KEY")
    assert absent.startswith("Not running: off.")


def test_one_provider_is_shown_whole(models):
    assert len(models("big").splitlines()) == 31
    assert models("off") == "off (needs no key)\n  off failed.\n"
    assert json.loads(models("off", "--json"))[0]["error_code"] == "TRANSPORT"
