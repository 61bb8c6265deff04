"""The cases were written from public bug reports, and their expectations are model-labelled."""

from pathlib import Path

import pytest
from dsh_testkit import cases

QUIRKS = Path(__file__).parent / "quirks"


@pytest.mark.parametrize(
    ("api", "case"), [(api, case) for api in ("chat", "responses") for case in cases.load(QUIRKS / api)], ids=str
)
async def test_a_quirk_comes_out_right_however_it_is_split(api, case, routes, server):
    async with routes(plain={"base_url": server.url, "api": api, "discover": False}) as llm:
        await case.check(llm, "plain/any", server)
        await case.check_splits(llm, "plain/any", server, seeds=4)
