"""Run the code in the pages for adapter authors."""

import dataclasses
import re
from pathlib import Path

import dsh_llm
import pytest
from dsh_llm import SHIPPED_ROUTES, Failure, RetryPolicy, open_llm
from dsh_testkit import Response

ROOT = Path(__file__).parents[2]
GUIDE, CONTRACT = ROOT / "docs/write-an-adapter.md", ROOT / "docs/contract.md"
TESTKIT = ROOT / "packages/dsh-testkit/README.md"

pytestmark = pytest.mark.usefixtures("dsh_home")


@pytest.mark.parametrize(("page", "least"), [(GUIDE, 70), (TESTKIT, 30)], ids=["guide", "testkit"])
def test_the_tests_on_a_page_pass(page, least, open_page):
    output = open_page(page).unpack().run("pytest", "-q", "-o", "anyio_mode=auto", "-W", "error")

    assert int(re.search(r"(\d+) passed", output)[1]) >= least


def test_the_http_adapter_takes_an_agent_through_the_answer_that_the_guide_shows(open_page, tmp_path, loopback):
    page = open_page(GUIDE).unpack()
    (tmp_path / "a.txt").write_text("The code is 4711.\n")
    (tmp_path / "http.yml").write_text("- insert: [{id: llm-acme, name: ./acme_http.py}]")
    (shown,) = page.blocks("text")
    end = shown.splitlines()[-1].encode()
    loopback.reply(Response([shown.encode()]), Response([b'data: {"text": "It is 4711."}\n\n', end]))

    env = {"ACME_BASE_URL": loopback.url, "ACME_API_KEY": "test-key"}
    output = page.run("dsh", "run", "--patch", "http.yml", "-m", "acme", "What is the code?", **env)

    assert output.endswith("It is 4711.\n")
    request = loopback.requests[1]
    assert (request.path, request.headers["authorization"]) == ("/generate", "Bearer test-key")
    assert "The code is 4711." in request.json["messages"][-1]["parts"][0]["result"]["text"]


def test_the_entry_point_is_the_one_that_is_generated(open_page, tmp_path):
    page = open_page(GUIDE)
    page.run("dsh", "new", "adapter", "acme")
    (shown,) = page.blocks("toml")

    assert shown in (tmp_path / "llm-acme/pyproject.toml").read_text()


async def test_the_table_of_shipped_routes_is_true():
    async with open_llm() as llm:
        assert llm.providers == sorted(SHIPPED_ROUTES)

    assert set(SHIPPED_ROUTES.values()) == {folder.name for folder in ROOT.glob("packages/llm-*")}


async def test_the_retry_settings_shown_are_the_defaults(open_page, tmp_path):
    open_page("docs/models.md").unpack()

    async with open_llm(patches=[tmp_path / "retry.yml"]) as llm:
        assert llm.retry.model_dump(exclude_unset=True) == RetryPolicy().model_dump()


def test_the_table_of_codes_says_truly_which_are_retried():
    rows = re.findall(r"^\| (`.*`) \| (Yes|No) \|", CONTRACT.read_text(), re.MULTILINE)
    shown = {code: retried == "Yes" for codes, retried in rows for code in re.findall(r"\w+", codes)}

    assert len(shown) > 20
    assert shown == {code: RetryPolicy().delay(Failure(code, ""), 0) is not None for code in shown}


def test_the_contract_names_every_field():
    words = set(re.findall(r"\w+", " ".join(re.findall(r"`([^`\n]+)`", CONTRACT.read_text()))))
    modules = {f"dsh_llm.{name}" for name in ("adapter", "chunks", "errors", "messages", "options", "reply")}
    shapes = [s for s in vars(dsh_llm).values() if dataclasses.is_dataclass(s) and s.__module__ in modules]
    fields = {f"{shape.__name__}.{field.name}" for shape in shapes for field in dataclasses.fields(shape) if field.init}

    assert len(shapes) > 20
    assert [field for field in sorted(fields) if field.partition(".")[2] not in words] == []
