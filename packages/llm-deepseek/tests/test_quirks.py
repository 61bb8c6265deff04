from pathlib import Path

import pytest
from dsh_llm import open_llm
from dsh_testkit import cases

pytestmark = pytest.mark.parametrize("case", cases.load(Path(__file__).parent / "quirks"), ids=str)


@pytest.fixture
async def llm(loopback):
    config = {"base_url": loopback.url, "api_key": "test-key"}
    async with open_llm(patches=[{"id": "llm-deepseek", "config": config}]) as llm:
        yield llm


async def test_a_quirk_comes_out_right(case, llm, loopback):
    await case.check(llm, "deepseek", loopback)


async def test_how_bytes_are_split_never_changes_a_result(case, llm, loopback):
    await case.check_splits(llm, "deepseek", loopback)
